#include "transport/direct/address.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <spdlog/fmt/fmt.h>
#include <sys/un.h>

#include <cstring>

namespace aortc::direct {

Address::Address(const Endpoint& endpoint) {
  const std::string& text = endpoint.address;
  if (text.starts_with(kIpc)) {
    set_path(std::string_view(text).substr(kIpc.size()));
    return;
  }
  if (!text.starts_with(kTcp))
    endpoint.fail(fmt::format("found {}, expected ipc://PATH or tcp://HOST:PORT", text));
  const size_t colon = text.rfind(':');
  const std::string host = text.substr(kTcp.size(), colon - kTcp.size());
  const uint16_t port = htons(std::stoi(text.substr(colon + 1)));
  if (host.starts_with('[') && host.ends_with(']')) {
    set_host(endpoint, host.substr(1, host.size() - 2), AF_INET6);
    reinterpret_cast<sockaddr_in6&>(storage_).sin6_port = port;
  } else {
    if (!endpoint.bind || !set_interface(host)) set_host(endpoint, host == "*" ? "0.0.0.0" : host, AF_INET);
    reinterpret_cast<sockaddr_in&>(storage_).sin_port = port;
  }
}

// An abstract name starts with a zero byte, and its length is part of it.
void Address::set_path(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (path.starts_with('@')) address.sun_path[0] = '\0';
  set(&address, offsetof(sockaddr_un, sun_path) + length);
}

bool Address::set_interface(const std::string& name) {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  for (const ifaddrs* one = interfaces; one != nullptr && bytes_ == 0; one = one->ifa_next) {
    if (one->ifa_addr != nullptr && one->ifa_addr->sa_family == AF_INET && name == one->ifa_name)
      set(one->ifa_addr, sizeof(sockaddr_in));
  }
  freeifaddrs(interfaces);
  return bytes_ > 0;
}

// As in libzmq, only an IPv4 host is looked up by name, and only to connect to it.
void Address::set_host(const Endpoint& endpoint, const std::string& host, int family) {
  const bool numeric = family == AF_INET6 || (endpoint.bind && host != "localhost");
  const addrinfo hints{
      .ai_flags = numeric ? AI_NUMERICHOST : 0, .ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    endpoint.fail(fmt::format("found no address for {} ({}), expected {}", host, gai_strerror(error),
                              endpoint.bind ? "*, an interface or an address of this machine"
                                            : "an address, or a name that resolves when the daemon starts"));
  }
  set(found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
}

void Address::set(const void* address, size_t bytes) {
  std::memcpy(&storage_, address, bytes);
  bytes_ = static_cast<socklen_t>(bytes);
}

}  // namespace aortc::direct
