#include "transport/direct/zmtp.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace aortc::direct {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSignatureEndAt = 9;
constexpr size_t kMajorAt = 10;
constexpr size_t kMinorAt = 11;
constexpr size_t kMechanismAt = 12;
constexpr size_t kMechanismBytes = 20;
constexpr std::array<uint8_t, kGreetingBytes> kGreeting{0xff, 0,    0, 0, 0,   0,   0,   0,
                                                        1,    0x7f, 3, 1, 'N', 'U', 'L', 'L'};

constexpr uint8_t kMoreFlag = 1;
constexpr uint8_t kLongFlag = 2;
constexpr uint8_t kCommandFlag = 4;

constexpr size_t kLongestPingContextBytes = 16;

uint8_t byte_at(Bytes bytes, size_t at) { return std::to_integer<uint8_t>(bytes[at]); }

uint64_t big_endian(Bytes bytes) {
  uint64_t number = 0;
  for (const std::byte byte : bytes) number = number << 8 | std::to_integer<uint64_t>(byte);
  return number;
}

// Takes a length, and then so many bytes, off the front.
std::optional<Bytes> take_field(Bytes& bytes, size_t length_bytes) {
  if (bytes.size() < length_bytes) return std::nullopt;
  const uint64_t length = big_endian(bytes.first(length_bytes));
  if (bytes.size() - length_bytes < length) return std::nullopt;
  const Bytes field = bytes.subspan(length_bytes, length);
  bytes = bytes.subspan(length_bytes + length);
  return field;
}

bool equal_in_any_case(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char letter, char lower) {
    return (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) == lower;
  });
}

}  // namespace

Bytes own_greeting() noexcept { return std::as_bytes(std::span(kGreeting)); }

bool may_be_greeting(Bytes start) noexcept {
  if (!start.empty() && byte_at(start, 0) != kGreeting[0]) return false;
  if (start.size() > kSignatureEndAt && (byte_at(start, kSignatureEndAt) & 1) == 0) return false;
  return start.size() <= kMajorAt || byte_at(start, kMajorAt) >= kGreeting[kMajorAt];
}

std::string_view mechanism_of(Bytes greeting) noexcept {
  const std::string_view padded = as_text(greeting.subspan(kMechanismAt, kMechanismBytes));
  return padded.substr(0, padded.find_last_not_of('\0') + 1);
}

bool subscribes_by_command(Bytes greeting) noexcept {
  return byte_at(greeting, kMajorAt) > kGreeting[kMajorAt] || byte_at(greeting, kMinorAt) > 0;
}

std::optional<PartHead> PartHead::read(Bytes bytes) noexcept {
  if (bytes.empty()) return std::nullopt;
  const uint8_t flags = byte_at(bytes, 0);
  PartHead head{.more = (flags & kMoreFlag) != 0,
                .command = (flags & kCommandFlag) != 0,
                .own_bytes = (flags & kLongFlag) != 0 ? kLongestBytes : 2};
  if (bytes.size() < head.own_bytes) return std::nullopt;
  head.body_bytes = big_endian(bytes.subspan(1, head.own_bytes - 1));
  head.valid = flags <= (kCommandFlag | kLongFlag) && !(head.command && head.more);
  return head;
}

Bytes PartHead::write(std::array<std::byte, kLongestBytes>& room) const noexcept {
  const bool is_long = body_bytes > UINT8_MAX;
  const size_t length_bytes = is_long ? kLongestBytes - 1 : 1;
  room[0] = static_cast<std::byte>((more ? kMoreFlag : 0) | (is_long ? kLongFlag : 0) |
                                   (command ? kCommandFlag : 0));
  for (size_t at = 0; at < length_bytes; ++at)
    room[length_bytes - at] = static_cast<std::byte>(body_bytes >> (8 * at));
  return std::span(room).first(1 + length_bytes);
}

std::optional<WireCommand> WireCommand::read(Bytes body) noexcept {
  const auto name = take_field(body, 1);
  if (!name) return std::nullopt;
  return WireCommand{as_text(*name), body};
}

Bytes own_properties(Role role) noexcept {
  static constexpr std::array kByRole{"\13Socket-Type\0\0\0\3PUB"sv, "\13Socket-Type\0\0\0\3SUB"sv,
                                      "\13Socket-Type\0\0\0\4PUSH"sv, "\13Socket-Type\0\0\0\4PULL"sv};
  return from_text(kByRole[static_cast<size_t>(role)]);
}

std::string_view socket_type_in(Bytes properties) noexcept {
  std::string_view type;
  while (!properties.empty()) {
    const auto name = take_field(properties, 1);
    const auto value = take_field(properties, 4);
    if (!name || !value) return {};
    if (equal_in_any_case(as_text(*name), "socket-type")) type = as_text(*value);
  }
  return type;
}

bool talks_to(Role role, std::string_view socket_type) noexcept {
  switch (role) {
    case Role::pub:
      return socket_type == "SUB" || socket_type == "XSUB";
    case Role::sub:
      return socket_type == "PUB" || socket_type == "XPUB";
    case Role::push:
      return socket_type == "PULL";
    case Role::pull:
      return socket_type == "PUSH";
  }
  return false;
}

std::string_view partners_of(Role role) noexcept {
  static constexpr std::array kByRole{"SUB or XSUB"sv, "PUB or XPUB"sv, "PULL"sv, "PUSH"sv};
  return kByRole[static_cast<size_t>(role)];
}

std::optional<Ping> Ping::read(Bytes data) noexcept {
  if (data.size() < 2) return std::nullopt;
  const auto tenths = static_cast<int64_t>(big_endian(data.first(2)));
  return Ping{tenths * (kSecondNs / 10),
              data.subspan(2, std::min(data.size() - 2, kLongestPingContextBytes))};
}

}  // namespace aortc::direct
