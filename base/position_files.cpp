#include "base/position_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <utility>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"

namespace aortc {

std::optional<std::string> read_position_file(const std::filesystem::path& file, Owner owner) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!descriptor && errno == ENOENT) return std::nullopt;
  struct stat status {};
  if (fstat(descriptor.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      (owner == Owner::this_user && status.st_uid != geteuid()) ||
      std::cmp_greater(status.st_size, 2 * kMaxFrameBytes)) {
    return "";
  }
  std::string bytes(static_cast<size_t>(status.st_size), '\0');
  return read(descriptor.get(), bytes.data(), bytes.size()) == status.st_size ? bytes : "";
}

void write_position_file(const std::filesystem::path& file, std::span<const std::byte> bytes, Owner owner) {
  std::string draft = file.string() + ".XXXXXX";
  const Descriptor descriptor(mkostemp(draft.data(), O_CLOEXEC));
  if (!descriptor || fchmod(descriptor.get(), owner == Owner::anybody ? 0644 : 0600) != 0 ||
      std::cmp_not_equal(write(descriptor.get(), bytes.data(), bytes.size()), bytes.size()) ||
      fsync(descriptor.get()) != 0 || rename(draft.c_str(), file.c_str()) != 0) {
    const std::string reason = std::strerror(errno);
    if (descriptor) unlink(draft.c_str());
    throw InputError(file.string(), "", "cannot keep the mirror's position: " + reason);
  }
  // The rename is durable only once the folder is synced.
  fsync(Descriptor(open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
}

}  // namespace aortc
