// The pieces of ZMTP 3.0 and 3.1, ZeroMQ's wire protocol, with the NULL mechanism.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace aortc::direct {

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) noexcept {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes from_text(std::string_view text) noexcept { return std::as_bytes(std::span(text)); }

enum class Role { pub, sub, push, pull };

constexpr bool receives_messages(Role role) { return role == Role::sub || role == Role::pull; }

inline constexpr size_t kGreetingBytes = 64;
// A greeting opens with a signature and the major version.
inline constexpr size_t kGreetingOpeningBytes = 11;
Bytes own_greeting() noexcept;
// Checks the part of a greeting that has come so far, so that another protocol is refused at once.
bool may_be_greeting(Bytes start) noexcept;
// Takes a whole greeting.
std::string_view mechanism_of(Bytes greeting) noexcept;
// Takes a whole greeting. Since ZMTP 3.1 a subscription is a command, and before that it was a message.
bool subscribes_by_command(Bytes greeting) noexcept;

// The flags and the length that precede each message part and each command.
struct PartHead {
  static constexpr size_t kLongestBytes = 9;

  // Returns nothing until the whole head has come.
  static std::optional<PartHead> read(Bytes bytes) noexcept;
  // Returns the part of `room` that it fills.
  Bytes write(std::array<std::byte, kLongestBytes>& room) const noexcept;

  uint64_t body_bytes = 0;
  bool more = false;
  bool command = false;
  bool valid = true;
  size_t own_bytes = 0;
};

struct WireCommand {
  static std::optional<WireCommand> read(Bytes body) noexcept;

  std::string_view name;
  Bytes data;
};

// The data of a READY command.
Bytes own_properties(Role role) noexcept;
// The socket type in a peer's READY properties. It is empty if they name none, or are malformed.
std::string_view socket_type_in(Bytes properties) noexcept;
bool talks_to(Role role, std::string_view socket_type) noexcept;
// The types that `role` talks to, as a phrase for a message.
std::string_view partners_of(Role role) noexcept;

struct Ping {
  static std::optional<Ping> read(Bytes data) noexcept;

  int64_t time_to_live_ns = 0;
  Bytes context;  // for the PONG to echo
};

}  // namespace aortc::direct
