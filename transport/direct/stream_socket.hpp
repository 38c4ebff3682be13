// Makes the non-blocking stream sockets of direct links, and sets their options. Nothing here allocates or
// waits.
#pragma once

#include "transport/direct/address.hpp"

namespace aortc::direct {

// Returns no descriptor, with errno set, if it fails.
Descriptor listen_at(const Address& address) noexcept;
// Only begins to connect, so a refusal may show later, as a failed read. Returns no descriptor if it fails at
// once.
Descriptor connect_by(const Route& route, size_t largest_sent_bytes) noexcept;
// Sets the options of a connection. `largest_sent_bytes` is 0 for a source.
void tune_connection(const Descriptor& socket, int family, size_t largest_sent_bytes) noexcept;

bool is_connected(int socket) noexcept;
// A socket in which no more than this was waiting has certainly not held its sender up.
size_t never_full_bytes(int socket) noexcept;

}  // namespace aortc::direct
