#include "transport/shm/unnamed_stream.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "transport/shm/semaphores.hpp"
#include "transport/shm/stream_clock.hpp"

namespace aortc::shm {
namespace {

// These are ImageStreamIO's defaults.
constexpr uint16_t kNewSemaphores = 10, kNewTraces = 10;
constexpr uint64_t kPlainArray = 2;

void describe_stream(Header& header, std::string_view name, const MessageHeader& shape, uint32_t slices,
                     ino_t inode) {
  std::memset(&header, 0, sizeof header);  // the padding goes into the file too
  kVersion.copy(header.version.data(), header.version.size() - 1);
  if (name.ends_with(kFileSuffix)) name.remove_suffix(kFileSuffix.size());
  name.copy(header.name.data(), header.name.size() - 1);
  const bool is_ring = slices > 1;
  header.axes = is_ring ? 3 : 2;
  header.size = {shape.width, shape.height, is_ring ? slices : 0};
  header.values = uint64_t{shape.width} * shape.height * slices;
  header.dtype = static_cast<uint8_t>(shape.dtype);
  header.purpose = is_ring ? kCircularInTime : kPlainArray;
  header.created = header.accessed = StreamClock().now();
  header.creator_pid = getpid();
  header.shared = 1;
  header.inode = inode;
  header.location = kHostMemory;
  header.semaphores = kNewSemaphores;
  header.traces = kNewTraces;
  header.data_bytes = header.values * value_bytes(shape.dtype);
}

}  // namespace

std::unique_ptr<Stream> UnnamedStream::make(const MessageHeader& shape, uint32_t slices) {
  if (std::error_code ignored; std::filesystem::is_symlink(destination_, ignored))
    throw Unusable("found a link to nothing, expected a stream or a free name");
  const std::string name = destination_.filename();
  file_ = Descriptor(open(destination_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
  if (!file_) fail_to("create it");
  Descriptor descriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));

  // The group may write whatever the umask, because a reader writes to a semaphore when it waits.
  struct stat status {};
  if (fchmod(descriptor.get(), 0660) != 0 || fstat(descriptor.get(), &status) != 0) fail_to("create it");
  Header header;
  describe_stream(header, name, shape, slices, status.st_ino);
  errno = posix_fallocate(descriptor.get(), 0, static_cast<off_t>(layout_of(header).file_bytes));
  if (errno != 0 || pwrite(descriptor.get(), &header, sizeof header, 0) != sizeof header)
    fail_to("create it");

  auto stream = std::make_unique<Stream>(std::move(descriptor), Access::write);
  initialise_semaphores(*stream);
  for (Trace& trace : std::span(stream->at<Trace>(stream->layout().traces_at), kNewTraces))
    trace.semaphore = -1;
  return stream;
}

const char* UnnamedStream::loss_reason() const {
  struct stat status {};
  if (lstat(destination_.c_str(), &status) == 0) return "created by another process";
  return stat(destination_.parent_path().c_str(), &status) == 0 ? nullptr : "removed";
}

bool UnnamedStream::publish() {
  const std::string own_name = "/proc/self/fd/" + std::to_string(file_.get());
  if (linkat(AT_FDCWD, own_name.c_str(), AT_FDCWD, destination_.c_str(), AT_SYMLINK_FOLLOW) == 0) return true;
  if (errno == EEXIST || (errno == ENOENT && loss_reason() != nullptr)) return false;
  fail_to("give it its name");
}

}  // namespace aortc::shm
