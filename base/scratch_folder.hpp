// A private temporary folder that is removed, with its contents, when its owner is destroyed.
#pragma once

#include <filesystem>

namespace aortc {

class ScratchFolder {
 public:
  // Uses the system's temporary directory, or /tmp if that is unusable or too long for a socket's path.
  ScratchFolder();
  explicit ScratchFolder(const std::filesystem::path& parent);
  ~ScratchFolder() { remove(); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  void remove() const noexcept;

 private:
  std::filesystem::path path_;
};

}  // namespace aortc
