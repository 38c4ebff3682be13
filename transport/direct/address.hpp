// Resolves a ZeroMQ endpoint to the socket addresses that the kernel takes, by the rules of libzmq.
#pragma once

#include <sys/socket.h>

#include "transport/socket/endpoint.hpp"

namespace aortc::direct {

class Address {
 public:
  Address(const void* address, size_t bytes) noexcept;

  int family() const noexcept { return storage_.ss_family; }
  const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t bytes() const noexcept { return bytes_; }
  // Only for IPv4 and IPv6. The zone is the index of an interface, or 0.
  void set_port_and_zone(uint16_t port, uint32_t zone) noexcept;

 private:
  sockaddr_storage storage_{};
  socklen_t bytes_;
};

struct Route {
  Address peer;
  std::optional<Address> own;  // the SOURCE of tcp://SOURCE;HOST:PORT
};

struct RouteSearch {
  std::optional<Route> route;
  std::string missing_name;  // the host or interface that has no address, if there is no route
};

// The address that an endpoint binds. Throws InputError.
Address listening_address(const Endpoint& endpoint);
// The route of an endpoint that connects, or nothing if it has a name whose address may change. It never
// waits. Throws InputError for an endpoint that can never have a route.
std::optional<Route> fixed_route(const Endpoint& endpoint);
// Looks up the names in an endpoint that fixed_route() has accepted, and so may wait for a long time.
RouteSearch find_route(const std::string& address);

}  // namespace aortc::direct
