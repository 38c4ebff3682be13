// Why a link has refused a peer, or cannot find it. It has a fixed size, so that the loop thread can hand it
// on in an event.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace aortc {

struct PeerRefusal {
  enum class Cause : uint8_t {
    protocol,
    mechanism,
    socket_type,
    too_large,
    too_many,
    not_allowed,
    no_handshake,
    peer_error,
    no_address,
  };
  static constexpr size_t kCauses = static_cast<size_t>(Cause::no_address) + 1;

  // What does not fit is cut off.
  void set_found(std::string_view text) noexcept {
    found_length = static_cast<uint8_t>(text.copy(found_letters.data(), found_letters.size()));
  }
  // It may be any bytes that a peer sent, so it must be escaped before it is shown.
  std::string_view found() const noexcept { return {found_letters.data(), found_length}; }

  Cause cause = Cause::protocol;
  uint8_t found_length = 0;
  std::array<char, 48> found_letters{};
  std::string_view expected;  // a literal
  uint64_t size = 0;          // in bytes
  uint64_t limit = 0;         // in bytes, peers or seconds, by the cause

  // A peer on a unix socket has a process id, and one on TCP an address of 4 or 16 bytes.
  int32_t process = 0;
  uint8_t address_bytes = 0;
  std::array<uint8_t, 16> address{};
};

}  // namespace aortc
