// What a mirror's driver sends upstream: see "Reports" in docs/messages.md.
#pragma once

#include <optional>
#include <span>

#include "pipeline/mirror/wire_format.hpp"
#include "telemetry/event.hpp"

namespace aortc {

struct DriverReport {
  // The message is outside input, of any size and alignment. The values are left to the caller.
  static DriverReport parse(std::span<const std::byte> message, const WireFormat& wire) noexcept;

  MessageHeader header;
  std::span<const std::byte> shape;  // empty, or wire.bytes() long unless there is a flaw
  std::optional<ReportFlaw> flaw;
};

}  // namespace aortc
