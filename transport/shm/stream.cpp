#include "transport/shm/stream.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/file.h>

#include <cerrno>

namespace aortc::shm {
namespace {

void require_regular(mode_t mode) {
  if (S_ISREG(mode)) return;
  const char* found = S_ISDIR(mode)    ? "a folder"
                      : S_ISFIFO(mode) ? "a pipe"
                      : S_ISSOCK(mode) ? "a socket"
                                       : "a device";
  throw Unusable(fmt::format("found {}, expected a regular file", found));
}

}  // namespace

std::unique_ptr<Stream> Stream::open(const std::filesystem::path& file, Access access) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) {
    if (errno == ENOENT) return nullptr;
    fail_to("reach it");
  }
  require_regular(status.st_mode);  // merely opening a device or a pipe can have effects
  const auto open_for = [&](Access wanted) {
    return ::open(file.c_str(),
                  (wanted == Access::read ? O_RDONLY : O_RDWR) | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  };
  int descriptor = open_for(access);
  if (descriptor < 0 && access == Access::read_and_wait) {
    access = Access::read;
    descriptor = open_for(access);
  }
  if (descriptor >= 0) return std::make_unique<Stream>(Descriptor(descriptor), access);
  if (errno == ENOENT) return nullptr;
  fail_to(access == Access::write ? "open it for writing" : "open it");
}

Stream::Stream(Descriptor descriptor, Access access)
    : descriptor_(std::move(descriptor)),
      access_(access),
      layout_(read_layout()),
      mapping_(descriptor_.get(), layout_.file_bytes,
               writable() ? GuardedMapping::Mode::write : GuardedMapping::Mode::read) {
  const bool writes = access == Access::write;
  if (writes && flock(descriptor_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_to("lock it");
    throw Unusable("found it in use by another sink, expected a stream with one writer");
  }
  mapping_.prefault(writes ? layout_.file_bytes : layout_.traces_at, writes);
}

Layout Stream::read_layout() {
  if (fstat(descriptor_.get(), &status_) != 0) fail_to("examine it");
  require_regular(status_.st_mode);
  const ssize_t header_bytes = pread(descriptor_.get(), &checked_, sizeof checked_, 0);
  if (header_bytes < 0) fail_to("read it");
  if (header_bytes != sizeof checked_) {
    throw Unusable(fmt::format("found a truncated file of {} bytes, expected a header of {}", header_bytes,
                               sizeof checked_));
  }
  const Layout layout = layout_of(checked_);
  check_file_size(layout, status_.st_size);
  return layout;
}

// The open descriptor keeps the inode's number from being used again.
const char* Stream::loss_reason(const std::filesystem::path& file) const noexcept {
  struct stat now {};
  if (stat(file.c_str(), &now) != 0) return "removed";
  if (now.st_dev != status_.st_dev || now.st_ino != status_.st_ino) return "replaced";
  if (now.st_size != status_.st_size) return "resized";
  return intact() ? nullptr : "initialised anew";
}

}  // namespace aortc::shm
