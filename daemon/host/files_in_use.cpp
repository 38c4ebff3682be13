#include "daemon/host/files_in_use.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <set>

#include "base/hash.hpp"
#include "formats/arrays/array_name.hpp"

namespace aortc {
namespace {

// Loops may share a file, and each takes the first free name.
constexpr int kNamesPerFile = 32;

// A file is known by its path, since a result that replaces it has another inode.
std::string resolved_path(const std::filesystem::path& file) {
  std::error_code ignored;
  return weakly_canonical(absolute(file, ignored), ignored).string();
}

// Calls bind() or connect() on each of the file's names in turn. Returns the socket once that succeeds.
Descriptor try_each_name(const std::string& path, int (*call)(int, const sockaddr*, socklen_t)) {
  Descriptor descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const uint64_t hash = StableHash().add_bytes(std::as_bytes(std::span(path))).value();
  for (int number = 0; descriptor && number < kNamesPerFile; ++number) {
    sockaddr_un address{.sun_family = AF_UNIX};
    const char* end = fmt::format_to(&address.sun_path[1], "aortc-file-{:016x}-{}", hash, number);
    const auto length = static_cast<socklen_t>(end - reinterpret_cast<const char*>(&address));
    if (call(descriptor.get(), reinterpret_cast<const sockaddr*>(&address), length) == 0) return descriptor;
  }
  return Descriptor();
}

}  // namespace

std::vector<NamedFile> files_named_by(const Settings& settings) {
  std::vector<NamedFile> files;
  const auto add = [&](const std::string& key, const std::filesystem::path& file) {
    if (!file.empty()) files.push_back({key, absolute(file).string()});
  };
  add(kConfigurationItself, settings.file());
  for (const auto& [key, setting] : settings.given()) {
    if (const auto* array = std::get_if<Array>(&setting.value)) add(key, array->source);
    if (find_key(key)->kind == Kind::path) add(key, settings.text(key));
  }
  return files;
}

FilesInUse::FilesInUse(const std::vector<NamedFile>& files) {
  std::set<std::string> paths;
  for (const auto& [key, name] : files) paths.insert(resolved_path(ArrayName(name).file));
  for (const std::string& path : paths) sockets_.push_back(try_each_name(path, bind));
}

bool is_named_by_running_loop(const std::filesystem::path& file) {
  return static_cast<bool>(try_each_name(resolved_path(file), connect));
}

}  // namespace aortc
