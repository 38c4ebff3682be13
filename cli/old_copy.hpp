// Keeps a file that is about to be replaced, under a numbered name beside it.
#pragma once

#include <sys/types.h>

#include <filesystem>

namespace aortc {

// The copy is made first, so that a kill at any moment leaves the old contents under one name or the other.
class OldCopy {
 public:
  // For dark.fits the copy is dark.old-1.fits, or the next that is free. Throws InputError.
  explicit OldCopy(std::filesystem::path file);

  const std::filesystem::path& file() const { return file_; }

  // Drops the copy if the file was not replaced after all. If the command failed after replacing it, the old
  // file returns to its name, so that no restart loads a result that was not applied.
  void settle(bool succeeded) const;

  bool was_replaced() const;
  // Returns the old file to its name. The new one becomes dark.LABEL-1.fits, which is printed.
  void restore(const char* label) const;

 private:
  std::filesystem::path file_, copy_;
  ino_t inode_;  // results arrive by renaming, so another inode means that the file was replaced
};

}  // namespace aortc
