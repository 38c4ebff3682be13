#include "transport/direct/address.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <spdlog/fmt/fmt.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace aortc::direct {
namespace {

// One end of a TCP connection, as an endpoint spells it.
struct TcpEnd {
  std::string host, zone;
  std::optional<uint16_t> port;  // none if it is malformed
  bool bracketed = false;
};

struct TcpEnds {
  TcpEnd main;
  std::optional<TcpEnd> source;

  int family() const { return main.bracketed || (source && source->bracketed) ? AF_INET6 : AF_INET; }
};

template <typename Number>
std::optional<Number> whole_number(std::string_view text) {
  Number number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// A port that is left out, or is a star, becomes 0, with which the kernel chooses one.
TcpEnd parse_end(std::string_view text) {
  TcpEnd end{.port = 0};
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    if (text.substr(colon + 1) != "*") end.port = whole_number<uint16_t>(text.substr(colon + 1));
    text = text.substr(0, colon);
  }
  end.bracketed = text.starts_with('[') && text.ends_with(']');
  if (end.bracketed) text = text.substr(1, text.size() - 2);
  const size_t percent = text.rfind('%');
  end.host = text.substr(0, percent);
  if (percent != std::string_view::npos) end.zone = text.substr(percent + 1);
  return end;
}

TcpEnds parse_ends(std::string_view address) {
  address.remove_prefix(kTcp.size());
  const size_t semicolon = address.rfind(';');
  if (semicolon == std::string_view::npos) return {parse_end(address)};
  return {parse_end(address.substr(semicolon + 1)), parse_end(address.substr(0, semicolon))};
}

bool is_well_formed(const TcpEnd& end) {
  const auto fits_a_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view(".-_:*").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return end.port && !end.host.empty() && std::ranges::all_of(end.host, fits_a_name);
}

TcpEnds checked_ends(const Endpoint& endpoint) {
  if (endpoint.is_tcp()) {
    TcpEnds ends = parse_ends(endpoint.address);
    if (is_well_formed(ends.main) && (!ends.source || is_well_formed(*ends.source))) return ends;
  }
  endpoint.fail(fmt::format("found {}, expected ipc://PATH, tcp://HOST:PORT or tcp://SOURCE:PORT;HOST:PORT",
                            endpoint.address));
}

// An abstract name starts with a zero byte, and its length is part of it.
Address path_address(const Endpoint& endpoint) {
  const std::string_view path = std::string_view(endpoint.address).substr(kIpc.size());
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  return {&address, offsetof(sockaddr_un, sun_path) + length};
}

std::optional<Address> interface_address(const std::string& name, int family) {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return std::nullopt;
  std::optional<Address> found;
  for (const ifaddrs* one = interfaces; one != nullptr && !found; one = one->ifa_next) {
    if (one->ifa_addr != nullptr && one->ifa_addr->sa_family == family && name == one->ifa_name)
      found.emplace(one->ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  }
  freeifaddrs(interfaces);
  return found;
}

std::optional<Address> host_address(const std::string& host, int family, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_V4MAPPED, .ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return std::nullopt;
  const Address first(found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return first;
}

std::optional<Address> completed(std::optional<Address> address, const TcpEnd& end) {
  const uint32_t zone =
      end.zone.empty() ? 0 : whole_number<uint32_t>(end.zone).value_or(if_nametoindex(end.zone.c_str()));
  if (!address || (zone == 0 && !end.zone.empty())) return std::nullopt;
  address->set_port_and_zone(end.port.value_or(0), zone);
  return address;
}

// An address of this machine is a star, an interface or a number, and is never asked of a name server.
std::optional<Address> own_address(const TcpEnd& end, int family) {
  std::string host = end.host == "localhost" ? "127.0.0.1" : end.host;
  if (host == "*") host = family == AF_INET ? "0.0.0.0" : "::";
  const auto number = host_address(host, family, AI_NUMERICHOST);
  return completed(number ? number : interface_address(host, family), end);
}

bool is_number(const TcpEnd& end, int family) {
  return end.zone.empty() && host_address(end.host, family, AI_NUMERICHOST);
}

}  // namespace

Address::Address(const void* address, size_t bytes) noexcept : bytes_(static_cast<socklen_t>(bytes)) {
  std::memcpy(&storage_, address, bytes);
}

void Address::set_port_and_zone(uint16_t port, uint32_t zone) noexcept {
  if (family() == AF_INET) {
    reinterpret_cast<sockaddr_in&>(storage_).sin_port = htons(port);
    return;
  }
  auto& ipv6 = reinterpret_cast<sockaddr_in6&>(storage_);
  ipv6.sin6_port = htons(port);
  if (zone != 0) ipv6.sin6_scope_id = zone;
}

Address listening_address(const Endpoint& endpoint) {
  if (endpoint.address.starts_with(kIpc)) return path_address(endpoint);
  const TcpEnds ends = checked_ends(endpoint);
  if (const auto address = own_address(ends.main, ends.family())) return *address;
  endpoint.fail(fmt::format("found no address for {}, expected *, an interface or an address of this machine",
                            ends.main.host));
}

std::optional<Route> fixed_route(const Endpoint& endpoint) {
  if (endpoint.address.starts_with(kIpc)) return Route{path_address(endpoint)};
  const TcpEnds ends = checked_ends(endpoint);
  if (!is_number(ends.main, ends.family()) || (ends.source && !is_number(*ends.source, ends.family())))
    return std::nullopt;
  return find_route(endpoint.address).route;
}

RouteSearch find_route(const std::string& address) {
  const TcpEnds ends = parse_ends(address);
  const auto own = ends.source ? own_address(*ends.source, ends.family()) : std::nullopt;
  if (ends.source && !own) return {.missing_name = ends.source->host};
  const auto peer = completed(host_address(ends.main.host, ends.family(), 0), ends.main);
  if (!peer) return {.missing_name = ends.main.host};
  return {.route = Route{*peer, own}};
}

}  // namespace aortc::direct
