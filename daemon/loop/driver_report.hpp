// Parses the reports that a mirror's driver sends back: see "Reports" in docs/messages.md.
#pragma once

#include <optional>
#include <span>

#include "pipeline/mirror/wire_format.hpp"
#include "telemetry/event.hpp"

namespace aortc {

struct DriverReport {
  // The message is untrusted, and may have any size and alignment. The caller must check the shape's values.
  static DriverReport parse(std::span<const std::byte> message, const WireFormat& wire) noexcept;

  MessageHeader header;
  std::span<const std::byte> shape;  // empty, or wire.bytes() long unless there is a flaw
  std::optional<ReportFlaw> flaw;
};

}  // namespace aortc
