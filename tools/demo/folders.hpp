#pragma once

#include <filesystem>
#include <span>

namespace aortc::demo {

// A private temporary folder with a path short enough for sockets. It is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Throws InputError unless each of these names is free in `folder`, or is a file just as `install` left it.
void check_replaceable(const std::filesystem::path& folder, std::span<const char* const> names);

// Copies the files into `folder`, and notes their checksums there. Replaces only what is replaceable.
void install(const std::filesystem::path& from, const std::filesystem::path& folder,
             std::span<const char* const> names);

}  // namespace aortc::demo
