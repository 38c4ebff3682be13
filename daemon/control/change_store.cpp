#include "daemon/control/change_store.hpp"

#include <spdlog/spdlog.h>

#include <fstream>
#include <set>

#include "base/error.hpp"
#include "client/protocol.hpp"
#include "config/yaml.hpp"
#include "pipeline/control/plugin_library.hpp"

namespace aortc {
namespace {

constexpr const char* kDraftName = "changes.json.new";
constexpr const char* kCleanExitName = "clean-exit";
constexpr const char* kAssignmentsName = "changes.txt";

// It does not wait for the disk. Returns false, with errno set, if the write fails.
bool write_unsynced(const std::filesystem::path& file, std::string_view text) {
  std::ofstream stream(file, std::ios::binary);
  stream << text;
  stream.close();
  return stream.good();
}

// Whether the changes have since been put into the file, so that nothing is lost by forgetting them.
bool holds_already(const Settings& from_file, const ChangeFile& stored, const std::filesystem::path& folder) {
  try {
    return changed_keys(from_file, stored.applied_to(from_file, folder)).empty();
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

ChangeStore::ChangeStore(Settings from_file)
    : at_start_(std::move(from_file)),
      from_file_(at_start_),
      config_checksum_(checksum_of_settings(at_start_)),
      folder_(ChangeFolder::find(at_start_)) {
  if (!folder_) return;
  try {
    judge_last_run();
  } catch (const std::exception& error) {
    setting_aside_ = {"damaged", fmt::format("they cannot be read ({})", error.what())};
  }
}

// The clean-exit marker is not synced: if it is lost, the next start merely resumes the changes.
ChangeStore::~ChangeStore() {
  if (exits_cleanly_ && !kept_.file.changes.empty()) write_unsynced(folder_->kept() / kCleanExitName, "");
}

void ChangeStore::judge_last_run() {
  kept_.file = ChangeFile::read(folder_->change_file());
  if (kept_.file.config_checksum != config_checksum_) {
    if (holds_already(at_start_, kept_.file, folder_->kept())) return;
    setting_aside_ = {"file_changed", "the configuration has changed since they were made"};
  } else if (exists(folder_->kept() / kCleanExitName)) {
    setting_aside_ = {"clean_exit", "the last run was stopped without them in its file"};
  } else if (kept_.file.changes.contains(kPluginLibraryKey) || kept_.file.changes.contains(kPluginHashKey)) {
    setting_aside_ = {"refused", "only the configuration file may choose a plug-in's library"};
  } else {
    resumed_ = kept_.file.applied_to(at_start_, folder_->kept());
  }
}

void ChangeStore::refuse_to_resume(const std::string& problem) {
  resumed_.reset();
  setting_aside_ = {"refused", fmt::format("the loop cannot start with them ({})", problem)};
}

void ChangeStore::begin(Publisher& publisher) {
  publisher_ = &publisher;
  at_start_ = {};
  if (resumed_) {
    kept_ = contents_for(*std::exchange(resumed_, std::nullopt));
    publisher_->set_unsaved_keys(kept_.unsaved_keys);
    publisher.announce(Severity::info, "changes_resumed", "unclean_exit",
                       fmt::format("resumed the last run's unsaved live changes to {}",
                                   fmt::join(kept_.unsaved_keys, ", ")));
  } else if (setting_aside_) {
    set_aside(publisher);
  } else if (folder_) {
    commit();  // The draft is empty, since the configuration file now holds the changes.
  }
  try {
    ChangeFolder::remove_orphans();
  } catch (const std::exception& error) {
    spdlog::warn("cannot remove old live changes: {}", printable(error.what()));
  }
}

void ChangeStore::set_aside(Publisher& publisher) {
  const ChangeFile stored = std::exchange(kept_, {}).file;
  const auto place = folder_->next_set_aside();
  const bool is_readable = !stored.changes.empty();
  const bool is_listed =
      is_readable && write_unsynced(folder_->kept() / kAssignmentsName, stored.assignments(place));
  folder_->set_aside();
  std::string message = fmt::format(
      "the loop starts from its file and stays open: unsaved live changes{} were set aside in {}, since {}",
      is_readable ? fmt::format(" to {}", fmt::join(stored.keys(), ", ")) : "", place.string(),
      setting_aside_->text);
  if (is_listed) {
    message += fmt::format("; to apply them, run: xargs -d '\\n' -a '{}' aortc ctl '{}' set",
                           (place / kAssignmentsName).string(),
                           absolute(from_file_.without_matrix().file()).string());
  }
  publisher.announce(Severity::warning, "changes_set_aside", setting_aside_->cause, printable(message));
}

ChangeStore::Contents ChangeStore::contents_for(const Settings& settings) const {
  Contents contents{.file = {config_checksum_}, .unsaved_keys = from_file_.keys_changed_in(settings)};
  if (contents.unsaved_keys.empty()) return contents;
  for (const std::string& key : from_file_.given_keys()) {
    if (!settings.given().contains(key)) contents.file.changes[key] = nullptr;
  }
  for (const auto& [key, setting] : settings.given()) {
    if (from_file_.gives(key, setting.value)) continue;
    const auto* array = std::get_if<Array>(&setting.value);
    if (array == nullptr) {
      contents.file.changes[key] = Outgoing().refer_to(setting.value);
      continue;
    }
    // An array that is already stored keeps its file name, which saves computing its checksum again.
    const bool is_kept = kept_.arrays.contains(key) && kept_.arrays.at(key) == *array;
    contents.file.changes[key] =
        is_kept ? kept_.file.changes.at(key) : nlohmann::json{{"file", stored_array_name(key, *array)}};
    contents.arrays.emplace(key, *array);
  }
  return contents;
}

// If somebody has emptied the state folder meanwhile, everything must be written afresh.
void ChangeStore::forget_if_removed() {
  std::error_code error;
  if (!folder_ || exists(folder_->change_file(), error) || error) return;
  folder_.reset();
  kept_ = {};
}

void ChangeStore::draft(const Settings& settings) {
  forget_if_removed();
  draft_ = contents_for(settings);
  if (draft_.file.changes.empty() || draft_.file.changes == kept_.file.changes) return;
  try {
    write_draft();
  } catch (const std::exception& error) {
    throw ControlError("failed",
                       fmt::format("cannot keep the change on disk, so it was not made ({}); mend that, "
                                   "or use a lease or a reload, which need no room there",
                                   error.what()));
  }
}

void ChangeStore::write_draft() {
  if (!folder_) folder_ = ChangeFolder::make(from_file_.without_matrix());
  const auto folder = folder_->kept();
  if (kept_.file.changes.empty()) {
    remove_all(folder);  // a crash may have left parts of a draft, or the mark of a clean exit
    create_directory(folder);
    sync_to_disk(folder.parent_path());
  }
  bool has_new_array = false;
  for (const auto& [key, array] : draft_.arrays) {
    const auto& stored = draft_.file.changes.at(key);
    if (kept_.file.changes.contains(key) && kept_.file.changes.at(key) == stored) continue;
    const auto file = folder / stored.at("file").get<std::string>();
    remove(file);
    save_array(key, array, file);
    has_new_array = true;
  }
  if (has_new_array) sync_to_disk(folder);
  if (!write_unsynced(folder / kDraftName, draft_.file.text()))
    throw std::system_error(errno, std::generic_category(), (folder / kDraftName).string());
}

void ChangeStore::commit() {
  Contents next = std::exchange(draft_, {});
  publisher_->set_unsaved_keys(next.unsaved_keys);
  const bool differs = next.file.changes != kept_.file.changes;
  try {
    if (differs && next.file.changes.empty()) {
      remove(folder_->change_file());
    } else if (differs) {
      sync_to_disk(folder_->kept() / kDraftName);
      rename(folder_->kept() / kDraftName, folder_->change_file());
    }
    kept_ = std::move(next);
    if (!differs) return;
    sync_to_disk(folder_->kept());
  } catch (const std::exception& error) {
    throw ControlError("failed",
                       fmt::format("the change was made, but cannot be kept on disk ({})", error.what()));
  }
  remove_unused_files();
}

void ChangeStore::discard_draft() {
  draft_ = {};
  if (folder_) remove_unused_files();
}

void ChangeStore::start_over(FileSettings from_file, std::string config_checksum) {
  from_file_ = std::move(from_file);
  config_checksum_ = std::move(config_checksum);
  forget_if_removed();
  commit();  // The draft is empty, so this removes the stored changes.
}

void ChangeStore::remove_unused_files() const {
  std::set<std::filesystem::path> used{folder_->change_file()};
  for (const auto& value : kept_.file.changes) {
    if (value.is_object()) used.insert(folder_->kept() / value.at("file").get<std::string>());
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_->kept(), ignored)) {
    if (!used.contains(entry.path())) remove_all(entry.path(), ignored);
  }
}

}  // namespace aortc
