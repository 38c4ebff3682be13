// The `allow` key: the addresses and networks from which a bound TCP socket accepts peers.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace aortc {

// An IPv4 address and its mapped IPv6 form (::ffff:a.b.c.d) count as the same address. Only the constructor
// allocates.
class AllowList {
 public:
  // Admits everybody.
  AllowList() = default;
  // Throws InputError.
  AllowList(const Settings& settings, const std::string& key);

  bool restricts() const noexcept { return !networks_.empty(); }
  // `address` is numeric, as libzmq gives it.
  bool admits(std::string_view address) const noexcept;
  bool admits_peer_of(int socket) const noexcept;

 private:
  using Ipv6 = std::array<uint8_t, 16>;
  struct Network {
    Ipv6 address;
    unsigned prefix_bits;
  };

  static std::optional<Ipv6> parse_address(std::string_view text) noexcept;
  static Ipv6 prefix_of(Ipv6 address, unsigned bits) noexcept;
  bool contains(const Ipv6& address) const noexcept;

  std::vector<Network> networks_;
};

}  // namespace aortc
