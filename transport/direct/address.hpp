// Resolves a ZeroMQ endpoint to the socket address that the kernel takes.
#pragma once

#include <sys/socket.h>

#include "transport/socket/endpoint.hpp"

namespace aortc::direct {

class Address {
 public:
  // Looks names up, and so may wait. Throws InputError.
  explicit Address(const Endpoint& endpoint);

  int family() const noexcept { return storage_.ss_family; }
  const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t bytes() const noexcept { return bytes_; }

 private:
  void set_path(std::string_view path);
  bool set_interface(const std::string& name);
  void set_host(const Endpoint& endpoint, const std::string& host, int family);
  void set(const void* address, size_t bytes);

  sockaddr_storage storage_{};
  socklen_t bytes_ = 0;
};

}  // namespace aortc::direct
