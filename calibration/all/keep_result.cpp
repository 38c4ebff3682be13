#include "calibration/all/keep_result.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "calibration/all/yaml_edit.hpp"
#include "cli/old_copy.hpp"
#include "cli/output_rule.hpp"
#include "daemon/host/files_in_use.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc::calibration {
namespace {

namespace fs = std::filesystem;

using Keys = std::vector<std::string>;

// The service reads these files as another user, whatever the umask of the one who calibrates.
void share_like(const struct stat& model, const fs::path& path) {
  constexpr mode_t kReadBits = 0444, kReadWriteBits = 0666;
  // Only root may give a file away, and others may still give it to a group of theirs.
  if (chown(path.c_str(), model.st_uid, model.st_gid) != 0)
    std::ignore = chown(path.c_str(), getuid(), model.st_gid);
  const mode_t search_bits = is_directory(path) ? (model.st_mode & kReadBits) >> 2 | S_IWUSR : 0;
  permissions(path, static_cast<fs::perms>((model.st_mode & kReadWriteBits) | search_bits));
}

std::string edited_text(const fs::path& config, const Settings& running, const Keys& unsaved,
                        const fs::path& folder, const std::map<std::string, fs::path>& written) {
  std::string text = read_text_file(config, kMaxYamlBytes);
  // Keys are dropped first, since a table of subapertures takes the place of a grid's section.
  for (const std::string& key : unsaved) {
    if (!running.has(key)) text = with_key_edited(text, key, std::nullopt);
  }
  for (const std::string& key : unsaved) {
    if (!running.given().contains(key)) continue;
    Value value = running.value(key);
    if (const auto* array = std::get_if<Array>(&value)) {
      const fs::path file = written.contains(key) ? written.at(key) : folder / array_file_name(key);
      if (!written.contains(key)) save_array(key, *array, file);
      value = (folder.filename() / file.filename()).string();
    }
    text = with_key_edited(text, key, yaml_text_of(value));
  }
  return text;
}

// Throws InputError unless the text has the running values of the unsaved keys, and the file's for the rest.
void check_edit(const fs::path& config, const std::string& text, const Settings& running,
                const Keys& unsaved) {
  const fs::path draft = fmt::format("{}.{}.draft", config.string(), getpid());
  write_new_text_file(draft, text);
  Settings edited;
  try {
    edited = load_configuration({.file = draft});
  } catch (...) {
    remove(draft);
    throw;
  }
  remove(draft);
  Keys wrong = changed_keys(edited, running);
  std::erase_if(wrong, [&](const std::string& key) { return std::ranges::count(unsaved, key) == 0; });
  for (const std::string& key : changed_keys(load_configuration({.file = config}), edited)) {
    if (std::ranges::count(unsaved, key) == 0) wrong.push_back(key);
  }
  if (!wrong.empty()) throw InputError("", wrong[0], "found that an edit would give it another value");
}

}  // namespace

void require_own_configuration(const LiveLoopArguments& link) {
  const std::string& config = link.client.config.file;
  if (link.client.is_endpoint())
    throw InputError("CONFIG", "",
                     "found an endpoint, expected the daemon's file, which will get the result");
  const Reply reply = ask_daemon(link.client, {.json = {{"op", "_files"}}}, link.timeout_s);
  throw_if_refused(reply);
  if (const std::string own = reply.json.at("result").value(kConfigurationItself, "");
      !leads_to(own, config)) {
    throw InputError(
        config, "",
        fmt::format("found that the daemon runs {}, expected that file as CONFIG", printable(own)));
  }
  for (const fs::path& file : {fs::absolute(config), fs::canonical(config)}) {
    if (access(file.parent_path().c_str(), W_OK) == 0 && access(file.c_str(), W_OK) == 0) continue;
    throw InputError(
        config, "",
        "cannot write the file or its folder, expected to save the result there; for the service, "
        "use sudo");
  }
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
  struct stat model {};
  if (stat(config.c_str(), &model) != 0) throw std::system_error(errno, std::generic_category(), config);
  const auto share_folder = [&] {
    share_like(model, folder);
    for (const fs::path& file : fs::directory_iterator(folder)) share_like(model, file);
  };

  std::string text;
  try {
    text = edited_text(config, loop.settings(), unsaved, folder, written);
    check_edit(config, text, loop.settings(), unsaved);
  } catch (const InputError& error) {
    const fs::path saved = save_settings(loop.settings(), folder);
    share_folder();
    fmt::print(
        "{} is as it was, since it could not be edited ({}).\nThe result is saved as {}: run that from now "
        "on.\n",
        printable(config.string()), error.what(), printable(saved.string()));
    return;
  }
  share_folder();
  const OldCopy old(is_symlink(config) ? canonical(config) : config);
  replace_text_file(old.file(), text);
  share_like(model, old.file());
  fmt::print("{} now has {}\n", printable(config.string()), fmt::join(unsaved, ", "));
  std::fflush(stdout);
  old.settle(/*succeeded=*/true);
  // This changes no value. It shows that the daemon can read the files, and clears its list of unsaved keys.
  const Reply reply = loop.try_request({.json = {{"op", "reload"}}});
  if (reply.json.at("ok") != true) {
    spdlog::warn("the daemon did not reload the file: {}",
                 reply.json.at("error").at("message").get<std::string>());
  }
}

}  // namespace aortc::calibration
