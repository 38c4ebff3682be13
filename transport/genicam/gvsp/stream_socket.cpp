#include "transport/genicam/gvsp/stream_socket.hpp"

#include <linux/filter.h>
#include <sys/socket.h>

#include <cstring>
#include <system_error>

namespace aortc::gvsp {
namespace {

Descriptor udp_socket() {
  Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) throw std::system_error(errno, std::generic_category(), "cannot make a UDP socket");
  return socket;
}

sockaddr_in own_address(int socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return address;
}

template <class Value>
bool set_option(int socket, int name, const Value& value) {
  return setsockopt(socket, SOL_SOCKET, name, &value, sizeof value) == 0;
}

int number_option(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(socket, level, name, &value, &size);
  return value;
}

// The kernel then drops a stranger's packets before they take the camera's room, or wake the loop.
void admit_only(int socket, in_addr camera) {
  constexpr auto kSenderInIpHeader = static_cast<uint32_t>(SKF_NET_OFF + 12);
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kSenderInIpHeader),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(camera.s_addr), 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, UINT32_MAX), BPF_STMT(BPF_RET | BPF_K, 0)};
  set_option(socket, SO_ATTACH_FILTER, sock_fprog{std::size(steps), steps});
}

}  // namespace

std::optional<Route> Route::to(in_addr camera) {
  const Descriptor socket = udp_socket();
  const sockaddr_in peer{.sin_family = AF_INET, .sin_port = htons(1), .sin_addr = camera};
  if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer) != 0) return std::nullopt;
  return Route{own_address(socket.get()).sin_addr,
               static_cast<size_t>(number_option(socket.get(), IPPROTO_IP, IP_MTU))};
}

size_t wanted_buffer_bytes(size_t frame_bytes) { return std::max(size_t{8} << 20, 4 * frame_bytes); }

StreamSocket::StreamSocket(in_addr camera, size_t frame_bytes) : camera_(camera), socket_(udp_socket()) {
  admit_only(descriptor(), camera);
  set_option(descriptor(), SO_TIMESTAMP, 1);
  set_option(descriptor(), SO_RXQ_OVFL, 1);
  // Only a privileged process may pass net.core.rmem_max.
  const auto wanted_bytes = static_cast<int>(wanted_buffer_bytes(frame_bytes));
  if (!set_option(descriptor(), SO_RCVBUFFORCE, wanted_bytes))
    set_option(descriptor(), SO_RCVBUF, wanted_bytes);
  const sockaddr_in own{.sin_family = AF_INET,
                        .sin_addr = {htonl(is_loopback(camera) ? INADDR_LOOPBACK : INADDR_ANY)}};
  if (bind(descriptor(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot bind a port for the camera's stream");
  port_ = ntohs(own_address(descriptor()).sin_port);
}

// The kernel reports twice what it granted, since its own records share that room.
size_t StreamSocket::buffer_bytes() const noexcept {
  return static_cast<size_t>(number_option(descriptor(), SOL_SOCKET, SO_RCVBUF)) / 2;
}

std::optional<StreamSocket::Packet> StreamSocket::read(const FrameAssembler::Room& room) noexcept {
  std::array<iovec, std::tuple_size_v<FrameAssembler::Room>> parts{};
  for (size_t at = 0; at < parts.size(); ++at) parts[at] = {room[at].data(), room[at].size()};
  sockaddr_in sender{};
  timeval arrived{};
  uint32_t drops = 0;
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof arrived) + CMSG_SPACE(sizeof drops)> control{};
  msghdr message{.msg_name = &sender,
                 .msg_namelen = sizeof sender,
                 .msg_iov = parts.data(),
                 .msg_iovlen = parts.size(),
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t bytes = recvmsg(descriptor(), &message, 0);
  if (bytes < 0) return std::nullopt;
  for (cmsghdr* note = CMSG_FIRSTHDR(&message); note != nullptr; note = CMSG_NXTHDR(&message, note)) {
    if (note->cmsg_type == SCM_TIMESTAMP) std::memcpy(&arrived, CMSG_DATA(note), sizeof arrived);
    if (note->cmsg_type == SO_RXQ_OVFL) std::memcpy(&drops, CMSG_DATA(note), sizeof drops);
  }
  return Packet{sender.sin_addr.s_addr == camera_.s_addr ? static_cast<size_t>(bytes) : 0,
                arrived.tv_sec * kSecondNs + arrived.tv_usec * 1000, drops};
}

}  // namespace aortc::gvsp
