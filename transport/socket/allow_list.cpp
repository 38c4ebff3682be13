#include "transport/socket/allow_list.hpp"

#include <arpa/inet.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace aortc {
namespace {

constexpr unsigned kIpv4Bits = 32, kIpv6Bits = 128;
constexpr std::array<uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

std::array<uint8_t, 16> mapped(const in_addr& address) {
  std::array<uint8_t, 16> bytes{};
  std::ranges::copy(kMappedPrefix, bytes.begin());
  std::memcpy(&bytes[kMappedPrefix.size()], &address, sizeof address);
  return bytes;
}

bool is_mapped(const std::array<uint8_t, 16>& address) {
  return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), address.begin());
}

}  // namespace

AllowList::AllowList(const Settings& settings, const std::string& key) {
  for (const std::string& entry : settings.texts(key)) {
    const size_t slash = entry.find('/');
    const auto address = parse_address(std::string_view(entry).substr(0, slash));
    if (!address) {
      settings.fail(key, fmt::format("found {}, expected an IPv4 or IPv6 address, or a network such as "
                                     "192.168.1.0/24",
                                     entry));
    }
    const unsigned most_bits = entry.find(':') == std::string::npos ? kIpv4Bits : kIpv6Bits;
    unsigned bits = most_bits;
    if (slash != std::string::npos) {
      const char* end = entry.data() + entry.size();
      const auto [stop, error] = std::from_chars(entry.data() + slash + 1, end, bits);
      if (error != std::errc() || stop != end || bits > most_bits)
        settings.fail(key, fmt::format("found {}, expected a prefix of 0 to {} bits", entry, most_bits));
    }
    bits += kIpv6Bits - most_bits;
    // Such an entry admits more than the one machine that it seems to name.
    if (prefix_of(*address, bits) != *address) {
      settings.fail(key, fmt::format("found {}, which has bits set beyond its prefix, expected a single "
                                     "address or the first address of a network",
                                     entry));
    }
    networks_.push_back({*address, bits});
  }
  if (networks_.empty()) settings.fail(key, "found no address, expected each that may connect");
}

bool AllowList::admits(std::string_view address) const noexcept {
  if (!restricts()) return true;
  const auto parsed = parse_address(address.substr(0, address.find('%')));  // a zone may follow
  return parsed && contains(*parsed);
}

bool AllowList::admits_peer_of(int socket) const noexcept {
  if (!restricts()) return true;
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return false;
  if (peer.ss_family == AF_INET) return contains(mapped(reinterpret_cast<sockaddr_in&>(peer).sin_addr));
  return peer.ss_family == AF_INET6 &&
         contains(std::to_array(reinterpret_cast<sockaddr_in6&>(peer).sin6_addr.s6_addr));
}

std::optional<AllowList::Ipv6> AllowList::parse_address(std::string_view text) noexcept {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size()) return std::nullopt;
  text.copy(terminated.data(), text.size());
  if (in_addr ipv4{}; inet_pton(AF_INET, terminated.data(), &ipv4) == 1) return mapped(ipv4);
  if (Ipv6 ipv6{}; inet_pton(AF_INET6, terminated.data(), ipv6.data()) == 1) return ipv6;
  return std::nullopt;
}

AllowList::Ipv6 AllowList::prefix_of(Ipv6 address, unsigned bits) noexcept {
  for (uint8_t& byte : address) {
    const unsigned kept_bits = std::min(bits, 8U);
    byte &= static_cast<uint8_t>(0xff00U >> kept_bits);
    bits -= kept_bits;
  }
  return address;
}

// An IPv6 network such as ::/0 takes in no IPv4 peer, though it spans the mapped addresses.
bool AllowList::contains(const Ipv6& address) const noexcept {
  return std::ranges::any_of(networks_, [&](const Network& network) {
    return is_mapped(address) == is_mapped(network.address) &&
           prefix_of(address, network.prefix_bits) == network.address;
  });
}

}  // namespace aortc
