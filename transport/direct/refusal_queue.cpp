#include "transport/direct/refusal_queue.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "base/clock.hpp"

namespace aortc::direct {
namespace {

// A peer that was refused tries again ten times a second.
constexpr int64_t kRefusalEveryNs = 10 * kSecondNs;

// It is 0 for a process in a foreign PID namespace.
int32_t process_behind(int unix_socket) noexcept {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(unix_socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

void identify_peer(int socket, PeerRefusal& refusal) noexcept {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return;
  const auto set_address = [&](const auto& address) {
    std::memcpy(refusal.address.data(), &address, sizeof address);
    refusal.address_bytes = sizeof address;
  };
  if (peer.ss_family == AF_INET) set_address(reinterpret_cast<sockaddr_in&>(peer).sin_addr);
  if (peer.ss_family == AF_INET6) set_address(reinterpret_cast<sockaddr_in6&>(peer).sin6_addr);
  if (peer.ss_family == AF_UNIX) refusal.process = process_behind(socket);
}

}  // namespace

void RefusalQueue::note(const PeerRefusal& refusal, int socket, int64_t now_ns) noexcept {
  const auto cause = static_cast<size_t>(refusal.cause);
  if (now_ns < quiet_until_ns_[cause]) return;
  quiet_until_ns_[cause] = now_ns + kRefusalEveryNs;
  refusals_[cause] = refusal;
  identify_peer(socket, refusals_[cause]);
  waiting_[cause] = true;
}

const PeerRefusal* RefusalQueue::take() noexcept {
  for (size_t cause = 0; waiting_.any(); ++cause) {
    if (!waiting_[cause]) continue;
    waiting_[cause] = false;
    return &refusals_[cause];
  }
  return nullptr;
}

}  // namespace aortc::direct
