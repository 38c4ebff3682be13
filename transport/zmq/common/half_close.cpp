#include "transport/zmq/common/half_close.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

namespace aortc {
namespace {

// This is the kernel's tcpi_bytes_received, which glibc's tcp_info lacks. A FIN counts as one byte.
std::optional<uint64_t> tcp_received_bytes(int socket) {
  constexpr size_t kFieldOffsetBytes = 128;
  std::array<uint64_t, kFieldOffsetBytes / sizeof(uint64_t) + 1> info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, info.data(), &size) != 0 || size != sizeof info)
    return std::nullopt;
  return info.back();
}

}  // namespace

HalfClose::HalfClose(int socket, bool tcp) noexcept
    : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)), tcp_(tcp), received_bytes_(tcp_received_bytes(socket)) {
  shutdown(socket, SHUT_WR);
}

// A TCP socket that is closed with unread bytes sends a reset in place of a FIN. The error that this leaves
// goes to the first reader, which may be libzmq's thread, so the FIN is counted instead.
bool HalfClose::peer_read_everything() const noexcept {
  if (!tcp_) return true;  // a unix socket is drained only by reading
  int unacknowledged_bytes = 0;
  return received_bytes_ && tcp_received_bytes(socket_.get()) == *received_bytes_ + 1 &&
         ioctl(socket_.get(), SIOCOUTQ, &unacknowledged_bytes) == 0 && unacknowledged_bytes == 0;
}

}  // namespace aortc
