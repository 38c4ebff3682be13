#include "base/state_folder.hpp"

#include <pwd.h>
#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <system_error>

#include "base/error.hpp"

namespace aortc {
namespace {

constexpr std::string_view kStateFolderRemedy =
    "set STATE_DIRECTORY or XDG_STATE_HOME to a folder that this user can write to";

std::string environment_text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A service manager or cron may leave $HOME unset.
std::filesystem::path home_folder() {
  if (std::string home = environment_text("HOME"); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr)
    throw InputError("", "", fmt::format("found no home folder to keep state in; {}", kStateFolderRemedy));
  return entry.pw_dir;
}

std::filesystem::path choose_state_folder() {
  if (const auto folder = service_state_folder()) return *folder;
  // The XDG specification says to ignore a relative path.
  if (const std::filesystem::path xdg = environment_text("XDG_STATE_HOME"); xdg.is_absolute())
    return xdg / "aortc";
  return home_folder() / ".local/state/aortc";
}

}  // namespace

std::optional<std::filesystem::path> service_state_folder() {
  const std::string listed = environment_text("STATE_DIRECTORY");
  const std::string first = listed.substr(0, listed.find(':'));
  return first.empty() ? std::nullopt : std::optional(std::filesystem::absolute(first));
}

std::filesystem::path state_folder() {
  std::filesystem::path folder = choose_state_folder();
  const auto fail = [&](int error) {
    throw InputError(folder.string(), "",
                     fmt::format("cannot keep state in this folder ({}); {}",
                                 std::generic_category().message(error), kStateFolderRemedy));
  };
  std::filesystem::path made;
  for (const auto& part : folder) {
    made /= part;
    if (access(made.c_str(), F_OK) != 0 && mkdir(made.c_str(), 0700) != 0 && errno != EEXIST) fail(errno);
  }
  // The dot makes a regular file of this name fail too.
  if (access((folder / ".").c_str(), W_OK | X_OK) != 0) fail(errno);
  return folder;
}

}  // namespace aortc
