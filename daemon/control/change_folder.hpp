// The folder in which one loop keeps its live changes, locked with flock() against other loops.
#pragma once

#include <optional>

#include "base/descriptor.hpp"
#include "config/settings.hpp"

namespace aortc {

// Waits until a file's content, or a folder's list of names, is on the disk. Throws std::system_error.
void sync_to_disk(const std::filesystem::path& path);

// The lock is held while this object lives. Failures throw std::system_error, or InputError if there is no
// state folder.
class ChangeFolder {
 public:
  // Returns the folder in which an earlier run of this loop left changes, if any. It alters nothing.
  static std::optional<ChangeFolder> find(const Settings& from_file);
  // Returns a folder that holds no changes, and creates it if necessary.
  static ChangeFolder make(const Settings& from_file);
  // Removes the folders whose configuration file no longer exists. The newest non-empty ones are kept.
  static void remove_orphans();

  std::filesystem::path kept() const { return path_ / "kept"; }
  std::filesystem::path change_file() const { return kept() / "changes.json"; }

  // Where set_aside() will move kept() to.
  std::filesystem::path next_set_aside() const;
  // Also removes the oldest of those that were set aside before, if there are too many.
  void set_aside() const;

 private:
  ChangeFolder(std::filesystem::path path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}
  static std::optional<ChangeFolder> try_lock(const std::filesystem::path& path);

  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace aortc
