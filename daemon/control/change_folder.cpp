#include "daemon/control/change_folder.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/file.h>

#include <charconv>
#include <set>

#include "base/state_folder.hpp"
#include "config/link_keys.hpp"
#include "daemon/control/change_file.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigLinkName = "config";
constexpr std::string_view kSetAsidePrefix = "set-aside-";
constexpr size_t kMostSetAside = 10;
constexpr uint64_t kMostSetAsideBytes = uint64_t{1} << 30;
// Two daemons can run from one file, if it was edited between their starts.
constexpr int kMostFoldersPerLoop = 16;

fs::path all_change_folders() { return state_folder() / "live-changes"; }

// Links are not followed, so that pointing one at another file counts as an edit.
fs::path config_path(const Settings& from_file) { return absolute(from_file.file()).lexically_normal(); }

// The file's content does not affect the folder's name, since the changes must be found after any edit. Loops
// that share a file are told apart by the name or the sinks that --set gives them.
fs::path change_folder_path(const Settings& from_file, int number) {
  constexpr size_t kMostStemLetters = 64;
  std::string identity = config_path(from_file);
  for (const auto& [key, setting] : from_file.given()) {
    const bool identifies = key == "name" || is_sink_address(key);
    if (identifies && setting.origin == "--set") identity += fmt::format("\n{}={}", key, from_file.text(key));
  }
  return all_change_folders() / fmt::format("{}-{}-{}",
                                            from_file.file().stem().string().substr(0, kMostStemLetters),
                                            checksum_of_text(identity), number);
}

// Returns the set-aside folders, newest first. They are numbered, not dated, since a clock may be set back.
std::map<uint64_t, fs::path, std::greater<>> set_aside_in(const fs::path& folder) {
  std::map<uint64_t, fs::path, std::greater<>> found;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kSetAsidePrefix)) continue;
    uint64_t number = 0;
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + kSetAsidePrefix.size(), end, number);
    if (error == std::errc() && stop == end) found[number] = entry.path();
  }
  return found;
}

uint64_t bytes_below(const fs::path& folder) {
  uint64_t bytes = 0;
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(folder, ignored))
    bytes += entry.is_regular_file(ignored) ? entry.file_size(ignored) : 0;
  return bytes;
}

// Removes the folders past the limits on count and size. The newest always stays.
void remove_excess(std::span<const fs::path> newest_first) {
  uint64_t bytes = 0;
  std::error_code ignored;
  for (size_t at = 0; at < newest_first.size(); ++at) {
    bytes += bytes_below(newest_first[at]);
    if (at >= kMostSetAside || (at > 0 && bytes > kMostSetAsideBytes)) remove_all(newest_first[at], ignored);
  }
}

}  // namespace

void sync_to_disk(const fs::path& path) {
  const Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor || fsync(descriptor.get()) != 0)
    throw std::system_error(errno, std::generic_category(), path.string());
}

std::optional<ChangeFolder> ChangeFolder::try_lock(const fs::path& path) {
  Descriptor lock(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return ChangeFolder(path, std::move(lock));
  if (errno == EWOULDBLOCK || errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  throw std::system_error(errno, std::generic_category(), path.string());
}

std::optional<ChangeFolder> ChangeFolder::find(const Settings& from_file) {
  for (int number = 1; number <= kMostFoldersPerLoop; ++number) {
    auto folder = try_lock(change_folder_path(from_file, number));
    if (folder && exists(symlink_status(folder->change_file()))) return folder;
  }
  return std::nullopt;
}

ChangeFolder ChangeFolder::make(const Settings& from_file) {
  for (int number = 1; number <= kMostFoldersPerLoop; ++number) {
    const fs::path path = change_folder_path(from_file, number);
    create_directories(path);
    auto folder = try_lock(path);
    if (!folder || exists(folder->change_file())) continue;
    if (!is_symlink(path / kConfigLinkName)) create_symlink(config_path(from_file), path / kConfigLinkName);
    sync_to_disk(all_change_folders());
    sync_to_disk(state_folder());
    return std::move(*folder);
  }
  throw std::system_error(EBUSY, std::generic_category(), change_folder_path(from_file, 1).string());
}

void ChangeFolder::remove_orphans() {
  std::vector<ChangeFolder> locked;
  std::set<std::pair<fs::file_time_type, fs::path>, std::greater<>> by_age;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(all_change_folders(), ignored)) {
    const fs::path link = entry.path() / kConfigLinkName;
    // In another sandbox or mount namespace a file may only seem to be gone, so the newest orphans are kept.
    if (!is_symlink(symlink_status(link, ignored)) ||
        status(link, ignored).type() != fs::file_type::not_found)
      continue;
    auto folder = try_lock(entry.path());
    if (!folder) continue;
    if (bytes_below(entry.path()) == 0) {
      remove_all(entry.path(), ignored);
    } else {
      by_age.emplace(entry.last_write_time(ignored), entry.path());
      locked.push_back(std::move(*folder));
    }
  }
  std::vector<fs::path> newest_first;
  newest_first.reserve(by_age.size());
  for (const auto& [time, path] : by_age) newest_first.push_back(path);
  remove_excess(newest_first);
}

fs::path ChangeFolder::next_set_aside() const {
  const auto earlier = set_aside_in(path_);
  return path_ / fmt::format("{}{:06}", kSetAsidePrefix, earlier.empty() ? 1 : earlier.begin()->first + 1);
}

void ChangeFolder::set_aside() const {
  rename(kept(), next_set_aside());
  sync_to_disk(path_);
  std::vector<fs::path> newest_first;
  for (const auto& [number, path] : set_aside_in(path_)) newest_first.push_back(path);
  remove_excess(newest_first);
}

}  // namespace aortc
