#include "daemon/recorder/dump_quota.hpp"

#include <fnmatch.h>

#include "base/error.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRemainsSuffix = ".removing";

bool is_named_like_dump(const fs::directory_entry& entry, const std::string& prefix,
                        const std::string& suffix) {
  const std::string name = entry.path().filename();
  const std::string pattern = "-????????T??????.??????Z" + suffix;
  std::error_code ignored;
  return !entry.is_symlink(ignored) && name.starts_with(prefix) &&
         fnmatch(pattern.c_str(), name.substr(prefix.size()).c_str(), 0) == 0;
}

// A folder counts only if it is named like a dump of this loop, and its manifest is not from `aortc record`.
bool is_own_dump(const fs::directory_entry& entry, const std::string& prefix) {
  try {
    return is_named_like_dump(entry, prefix, "") && Manifest::read(entry.path()).reason != "record";
  } catch (const InputError&) {
    return false;
  }
}

// The manifest goes first, so that what an interruption leaves does not open as a recording.
std::error_code remove_remains(const fs::path& remains) {
  std::error_code error;
  fs::remove(remains / "manifest.json", error);
  if (!error) fs::remove_all(remains, error);
  return error;
}

}  // namespace

void make_room_for_dump(const DumpPlace& place, uint64_t wanted_bytes) {
  remove_dump_remains(place);
  std::map<fs::path, uint64_t> dumps;  // their names sort by time
  uint64_t bytes = wanted_bytes;
  for (const auto& entry : fs::directory_iterator(place.folder)) {
    if (!is_own_dump(entry, place.prefix)) continue;
    uint64_t& own_bytes = dumps[entry.path()];
    for (const auto& file : fs::recursive_directory_iterator(entry.path()))
      own_bytes += file.is_regular_file() ? file.file_size() : 0;
    bytes += own_bytes;
  }
  for (auto dump = dumps.begin(); dump != dumps.end() && bytes > place.quota_bytes; ++dump) {
    // The suffix identifies a half-removed dump after its manifest is gone.
    const fs::path remains = dump->first.string() + kRemainsSuffix;
    fs::rename(dump->first, remains);
    if (const auto error = remove_remains(remains)) throw std::system_error(error, remains.string());
    bytes -= dump->second;
  }
}

void remove_dump_remains(const DumpPlace& place) {
  std::error_code error;
  for (fs::directory_iterator entry(place.folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (is_named_like_dump(*entry, place.prefix, kRemainsSuffix)) remove_remains(entry->path());
  }
}

}  // namespace aortc
