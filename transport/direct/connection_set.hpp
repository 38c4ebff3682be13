// The listener or the dialler of a direct link, with its connections on one epoll descriptor. The loop thread
// polls it.
#pragma once

#include <bitset>
#include <functional>

#include "transport/direct/connection.hpp"
#include "transport/direct/refusal_queue.hpp"
#include "transport/direct/route_lookup.hpp"

namespace aortc::direct {

inline constexpr size_t kMostPeers = 8;
using PeerSet = std::bitset<kMostPeers>;

// Accepts or dials the connections of one endpoint, and drops those that time out. Only the constructor
// allocates or waits.
class ConnectionSet {
 public:
  // `largest_sent_bytes` is 0 for a source. `on_drop` hears of every connection that ends.
  ConnectionSet(const Endpoint& endpoint, Role role, size_t largest_sent_bytes, size_t largest_received_bytes,
                std::function<void(size_t peer)> on_drop);

  // The descriptor is readable while poll_events() would find something.
  int wake_fd() const noexcept { return epoll_.get(); }
  size_t places() const noexcept { return connections_.size(); }
  PeerSet connected() const noexcept { return connected_; }
  Connection& operator[](size_t peer) noexcept { return connections_[peer]; }

  // New and closed connections can wait a millisecond, which spares most turns of the loop a system call.
  bool poll_due(int64_t now_ns) const noexcept { return now_ns >= next_poll_ns_; }
  // Accepts, redials, flushes and drops connections as needed, and returns the peers that have something to
  // read.
  PeerSet poll_events(int64_t now_ns) noexcept;
  void drop(size_t peer) noexcept;

  // Drops the other connections, and refuses new ones until this one has ended.
  void reserve_for(size_t peer) noexcept;
  // Whether anybody was turned away since the last call.
  bool take_turned_away() noexcept { return std::exchange(turned_away_, false); }
  const PeerRefusal* take_refusal() noexcept { return refusals_.take(); }

 private:
  void listen(const Endpoint& endpoint);
  void accept(int64_t now_ns) noexcept;
  void redial(int64_t now_ns) noexcept;
  void take_lookup(int64_t now_ns) noexcept;
  void dial(const Route& route, int64_t now_ns) noexcept;
  std::optional<size_t> find_place(int64_t now_ns) noexcept;
  void watch_listener(bool watched) noexcept;
  std::optional<int64_t> deadline_ns(size_t peer) noexcept;
  void tick(PeerSet readable, int64_t now_ns) noexcept;
  void ask_for_tick() noexcept;

  const AllowList allow_;
  const Role role_;
  const size_t largest_sent_bytes_;
  const std::function<void(size_t)> on_drop_;
  EndpointClaim claim_;
  Descriptor epoll_, timer_, listener_;
  int listener_family_ = AF_UNSPEC;
  // A link that connects has one of these two.
  std::optional<Route> fixed_route_;
  std::optional<RouteLookup> lookup_;
  bool name_missing_ = false;  // at the last look-up
  std::vector<Connection> connections_;
  PeerSet connected_;
  int64_t next_poll_ns_ = 0;
  std::optional<size_t> reserved_;
  bool turned_away_ = false;
  bool tick_asked_ = false;
  RefusalQueue refusals_;
};

}  // namespace aortc::direct
