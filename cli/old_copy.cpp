#include "cli/old_copy.hpp"

#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "base/error.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

// Returns 0 if there is no such file.
ino_t inode_of(const fs::path& file) {
  struct stat status {};
  return lstat(file.c_str(), &status) == 0 ? status.st_ino : 0;
}

// A name that is free, or that already leads to the file, as after an interrupted run.
fs::path numbered_name(const fs::path& file, const char* label) {
  for (size_t number = 1;; ++number) {
    fs::path name = file;
    name.replace_extension(fmt::format("{}-{}{}", label, number, file.extension().string()));
    if (const ino_t inode = inode_of(name); inode == 0 || inode == inode_of(file)) return name;
  }
}

}  // namespace

OldCopy::OldCopy(fs::path file)
    : file_(std::move(file)), copy_(numbered_name(file_, "old")), inode_(inode_of(file_)) {
  if (inode_of(copy_) == inode_) return;
  std::error_code error;
  create_hard_link(file_, copy_, error);
  if (error) copy_file(file_, copy_, error);  // some file systems have no links
  if (error) {
    throw InputError(file_.string(), "",
                     fmt::format("cannot keep the old file as {}: {}", copy_.string(), error.message()));
  }
}

void OldCopy::settle(bool succeeded) const {
  if (!was_replaced()) {
    fs::remove(copy_);
  } else if (succeeded) {
    fmt::print(stderr, "the old {} is kept as {}\n", printable(file_.string()), printable(copy_.string()));
  } else {
    restore("unapplied");
  }
}

bool OldCopy::was_replaced() const { return inode_of(file_) != inode_; }

void OldCopy::restore(const char* label) const {
  const fs::path result = numbered_name(file_, label);
  fs::rename(file_, result);
  fs::rename(copy_, file_);
  spdlog::warn("{} is as it was, and the new result is in {}", printable(file_.string()),
               printable(result.string()));
}

}  // namespace aortc
