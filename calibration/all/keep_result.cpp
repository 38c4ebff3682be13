#include "calibration/all/keep_result.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "calibration/all/yaml_edit.hpp"
#include "cli/draft_configuration.hpp"
#include "cli/old_copy.hpp"
#include "cli/output_rule.hpp"
#include "cli/quoting.hpp"
#include "daemon/host/files_in_use.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc::calibration {
namespace {

namespace fs = std::filesystem;

using Keys = std::vector<std::string>;

struct KeyEdit {
  std::string key;
  std::optional<std::string> yaml;  // none drops the key
};

// The service reads these files as another user, whatever the umask of the one who calibrates.
void share_like(const struct stat& model, const fs::path& path) {
  constexpr mode_t kReadBits = 0444, kReadWriteBits = 0666;
  // Only root may give a file away, and others may still give it to a group of theirs.
  if (chown(path.c_str(), model.st_uid, model.st_gid) != 0)
    std::ignore = chown(path.c_str(), getuid(), model.st_gid);
  const mode_t search_bits = is_directory(path) ? (model.st_mode & kReadBits) >> 2 | S_IWUSR : 0;
  permissions(path, static_cast<fs::perms>((model.st_mode & kReadWriteBits) | search_bits));
}

// The folder as the file is to name it. If the file is a link from another folder, only an absolute path is
// right under both of its names.
fs::path folder_in_file(const fs::path& config, const fs::path& folder) {
  const bool has_one_place = equivalent(absolute(config).parent_path(), canonical(config).parent_path());
  return has_one_place ? folder.filename() : canonical(folder);
}

// It saves in `folder` the arrays that are not there yet.
std::vector<KeyEdit> edits_for(const fs::path& config, const Settings& running, const Keys& unsaved,
                               const fs::path& folder, const std::map<std::string, fs::path>& written) {
  std::vector<KeyEdit> edits;
  // Keys are dropped first, since a table of subapertures takes the place of a grid's section.
  for (const std::string& key : unsaved) {
    if (!running.has(key)) edits.push_back({key, std::nullopt});
  }
  for (const std::string& key : unsaved) {
    if (!running.given().contains(key)) continue;
    Value value = running.value(key);
    if (const auto* array = std::get_if<Array>(&value)) {
      const fs::path file = written.contains(key) ? written.at(key) : folder / array_file_name(key);
      if (!written.contains(key)) save_array(key, *array, file);
      value = (folder_in_file(config, folder) / file.filename()).string();
    }
    edits.push_back({key, yaml_text_of(value)});
  }
  return edits;
}

// Gives the text the byte order mark and the line ends of the file, which reading it has removed.
std::string in_style_of(const fs::path& file, const std::string& text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string first_line;
  std::getline(std::ifstream(file, std::ios::binary), first_line);
  return fmt::format("{}{}", first_line.starts_with(kByteOrderMark) ? kByteOrderMark : "",
                     fmt::join(split(text, '\n'), first_line.ends_with('\r') ? "\r\n" : "\n"));
}

// Throws InputError unless the text has the running values of the unsaved keys, and the file's for the rest.
void check_edit(const fs::path& config, const std::string& text, const Settings& running,
                const Keys& unsaved) {
  const Settings edited = load_draft(config, text);
  Keys wrong = changed_keys(edited, running);
  std::erase_if(wrong, [&](const std::string& key) { return std::ranges::count(unsaved, key) == 0; });
  for (const std::string& key : changed_keys(load_configuration({.file = config}), edited)) {
    if (std::ranges::count(unsaved, key) == 0) wrong.push_back(key);
  }
  if (!wrong.empty()) throw InputError("", wrong[0], "found that an edit would give it another value");
}

void print_edits_to_make(const fs::path& config, const char* reason, const std::vector<KeyEdit>& edits,
                         const fs::path& saved) {
  fmt::print(
      "{} is as it was, since it could not be edited ({}).\nA restart from it would lose the result, so "
      "give it these values by hand:\n",
      printable(config.string()), reason);
  for (const auto& [key, yaml] : edits)
    fmt::print("  {}: {}\n", key, printable(yaml.value_or("(remove it)")));
  fmt::print("Then run `aortc ctl {} reload`. The whole configuration is also saved as {}.\n",
             shell_word(config.string()), printable(saved.string()));
}

// A reload shows that the daemon can read the files, and clears its list of unsaved keys.
void reload_or_restore(const LiveLoop& loop, const OldCopy& old, const Keys& unsaved) {
  const std::string& config = loop.link().client.config.file;
  const nlohmann::json reply = loop.try_request({.json = {{"op", "_reload_if_same"}}}).json;
  const nlohmann::json error = reply.value("error", nlohmann::json::object());
  const std::string code = error.value("code", ""), message = error.value("message", "");
  const bool is_loadable = error.empty() || code == "conflict" || code == "live_changes" || code == "busy";
  if (is_loadable) fmt::print("{} now has {}\n", printable(config), fmt::join(unsaved, ", "));
  std::fflush(stdout);
  old.settle(/*succeeded=*/is_loadable);
  if (!is_loadable) throw std::runtime_error("the daemon cannot load the edited file: " + message);
  if (error.empty()) return;
  spdlog::warn(
      "the loop keeps its values, and the daemon has not reloaded the file ({}); check the file before "
      "`aortc ctl {} reload` or a restart",
      message, shell_word(config));
}

}  // namespace

std::string own_configuration(const LiveLoopArguments& link) {
  const std::string& config = link.client.config.file;
  if (link.client.is_endpoint())
    throw InputError("CONFIG", "",
                     "found an endpoint, expected the daemon's file, which will get the result");
  const Reply reply = ask_daemon(link.client, {.json = {{"op", "_files"}}}, link.timeout_s);
  throw_if_refused(reply);
  const std::string own = reply.json.at("result").value(kConfigurationItself, "");
  if (!leads_to(own, config)) {
    throw InputError(
        config, "",
        fmt::format("found that the daemon runs {}, expected that file as CONFIG", printable(own)));
  }
  for (const fs::path& file : {fs::path(own), fs::canonical(own)}) {
    if (access(file.parent_path().c_str(), W_OK) == 0 && access(file.c_str(), W_OK) == 0) continue;
    throw InputError(
        config, "",
        "cannot write the file or its folder, expected to save the result there; for the service, "
        "use sudo");
  }
  const fs::path given = fs::absolute(config);
  const bool is_same_name = given.filename() == fs::path(own).filename() &&
                            equivalent(given.parent_path(), fs::path(own).parent_path());
  return is_same_name ? config : own;
}

fs::path make_result_folder(const fs::path& config) {
  for (size_t number = 1;; ++number) {
    fs::path folder = fs::path(config).replace_extension(fmt::format("calibration-{}", number));
    if (!exists(symlink_status(folder)) && create_directory(folder)) return folder;
  }
}

void keep_result(const LiveLoopArguments& link, const fs::path& folder,
                 const std::map<std::string, fs::path>& written) {
  const fs::path config = link.client.config.file;
  const LiveLoop loop(link);
  const auto unsaved = loop.status().at("unsaved").get<Keys>();
  if (unsaved.empty()) {
    fmt::print("{} has the loop's values already\n", printable(config.string()));
    return;
  }
  struct stat model {};
  if (stat(config.c_str(), &model) != 0) throw std::system_error(errno, std::generic_category(), config);
  const auto share_folder = [&] {
    share_like(model, folder);
    for (const fs::path& file : fs::directory_iterator(folder)) share_like(model, file);
  };

  const auto edits = edits_for(config, loop.settings(), unsaved, folder, written);
  std::string text;
  try {
    text = read_text_file(config, kMaxYamlBytes);
    for (const auto& [key, yaml] : edits) text = with_key_edited(text, key, yaml);
    check_edit(config, text, loop.settings(), unsaved);
  } catch (const InputError& error) {
    const fs::path saved = save_settings(loop.settings(), folder);
    share_folder();
    print_edits_to_make(config, error.what(), edits, saved);
    return;
  }
  share_folder();
  const OldCopy old(is_symlink(config) ? canonical(config) : config);
  replace_text_file(old.file(), in_style_of(config, text));
  share_like(model, old.file());
  reload_or_restore(loop, old, unsaved);
}

}  // namespace aortc::calibration
