#include "transport/zmq/common/sink_rules.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace aortc {

size_t largest_report_bytes(const MessageHeader& shape) {
  constexpr size_t kSlackBytes = 4096, kMostWidenedBytes = size_t{1} << 20;
  const size_t values = size_t{shape.width} * shape.height;
  return sizeof shape + kSlackBytes +
         std::max(array_bytes(shape), std::min(values * sizeof(double), kMostWidenedBytes));
}

size_t commands_hidden_in_stock_peer(const ZmqOptions& options, const MessageHeader& shape) {
  // A PULL that binds keeps even its repeats, and mixes them with a later connection's moves. Nothing shows
  // that it has taken them.
  if (options.pattern == "push" && !options.endpoint.bind) return SIZE_MAX;
  // libzmq reads this much at once, before it finds its queue full.
  constexpr size_t kReadBatchBytes = 8192;
  // The default ceiling of net.ipv4.tcp_rmem in recent kernels. Older ones stop at 6 MiB.
  constexpr size_t kTcpBufferBytes = size_t{32} << 20;
  constexpr size_t kShortestFramingBytes = 2;
  const size_t command_bytes =
      kShortestFramingBytes + (options.header ? sizeof shape : 0) + array_bytes(shape);
  const size_t buffered_bytes = kReadBatchBytes + (options.endpoint.is_tcp() ? kTcpBufferBytes : 0);
  return kCommandsInStockQueue + buffered_bytes / command_bytes;
}

bool socket_drained(int socket, bool tcp) noexcept {
  int waiting_bytes = 0;
  if (ioctl(socket, tcp ? SIOCOUTQNSD : SIOCOUTQ, &waiting_bytes) != 0 || waiting_bytes > 0) return false;
  if (!tcp) return true;
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state == TCP_ESTABLISHED &&
         info.tcpi_retransmits == 0 && info.tcpi_retrans == 0 && info.tcpi_lost == 0;
}

int32_t process_behind(int socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

}  // namespace aortc
