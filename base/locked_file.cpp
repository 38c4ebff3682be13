#include "base/locked_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <system_error>

namespace aortc {

Descriptor lock_file(const std::filesystem::path& file) {
  const auto fail = [&](int error) {
    throw std::system_error(error, std::generic_category(), file.string());
  };
  while (true) {
    Descriptor descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
    if (!descriptor) fail(errno);
    if (flock(descriptor.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) return Descriptor();
      fail(errno);
    }
    struct stat status {};
    if (fstat(descriptor.get(), &status) != 0) fail(errno);
    // The folder may be one that anybody can write to.
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid()) fail(EPERM);
    if (status.st_nlink > 0) return descriptor;  // else its last holder removed it after we opened it
  }
}

}  // namespace aortc
