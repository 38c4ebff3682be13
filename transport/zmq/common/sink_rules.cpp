#include "transport/zmq/common/sink_rules.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace aortc {
namespace {

size_t shortest_command_bytes(const ZmqOptions& options, const MessageHeader& shape) {
  constexpr size_t kShortestFramingBytes = 2;
  return kShortestFramingBytes + (options.header ? sizeof shape : 0) + array_bytes(shape);
}

}  // namespace

size_t largest_report_bytes(const MessageHeader& shape) {
  constexpr size_t kSlackBytes = 4096, kMostWidenedBytes = size_t{1} << 20;
  const size_t values = size_t{shape.width} * shape.height;
  return sizeof shape + kSlackBytes +
         std::max(array_bytes(shape), std::min(values * sizeof(double), kMostWidenedBytes));
}

size_t commands_in_stock_process(const ZmqOptions& options, const MessageHeader& shape) {
  // libzmq's default high-water mark, and a margin.
  constexpr size_t kQueueCommands = 1000 + 100;
  // libzmq reads this much at once, before it finds its queue full.
  constexpr size_t kReadBatchBytes = 8192;
  return kQueueCommands + kReadBatchBytes / shortest_command_bytes(options, shape);
}

size_t commands_hidden_in_stock_peer(const ZmqOptions& options, const MessageHeader& shape) {
  // The default ceiling of net.ipv4.tcp_rmem in recent kernels. Older ones stop at 6 MiB.
  constexpr size_t kTcpBufferBytes = size_t{32} << 20;
  return commands_in_stock_process(options, shape) +
         (options.endpoint.is_tcp() ? kTcpBufferBytes / shortest_command_bytes(options, shape) : 0);
}

bool socket_drained(int socket, bool tcp) noexcept {
  int waiting_bytes = 0;
  if (ioctl(socket, tcp ? SIOCOUTQNSD : SIOCOUTQ, &waiting_bytes) != 0 || waiting_bytes > 0) return false;
  // A unix peer that closes its socket empties the queue too.
  if (pollfd hang_up{.fd = socket}; !tcp) return poll(&hang_up, 1, 0) == 0;
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && info.tcpi_state == TCP_ESTABLISHED &&
         info.tcpi_retransmits == 0 && info.tcpi_retrans == 0 && info.tcpi_lost == 0;
}

}  // namespace aortc
