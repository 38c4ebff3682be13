#pragma once

#include <filesystem>

namespace aortc {

// A private temporary folder. It is removed with all that it holds.
class ScratchFolder {
 public:
  // In the system's place for such, with a path short enough for sockets.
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
