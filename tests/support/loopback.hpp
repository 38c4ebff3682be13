// Finds a free TCP port on the loopback interface for a test.
#pragma once

#include <netinet/in.h>

#include <string>

#include "base/descriptor.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {

inline std::string free_tcp_address() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(bind(probe.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  REQUIRE(getsockname(probe.get(), reinterpret_cast<sockaddr*>(&address), &size) == 0);
  return "tcp://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

}  // namespace aortc::test
