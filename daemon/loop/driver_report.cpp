#include "daemon/loop/driver_report.hpp"

#include <cstring>

namespace aortc {

DriverReport DriverReport::parse(std::span<const std::byte> message, const WireFormat& wire) noexcept {
  DriverReport report;
  MessageHeader& header = report.header;
  if (message.size() < sizeof header) return {.flaw = ReportFlaw::malformed};
  std::memcpy(&header, message.data(), sizeof header);
  report.shape = message.subspan(sizeof header);
  // A driver that echoes an image's header leaves `rows` at its height.
  const bool has_shape = header.rows == 1 || (header.rows > 0 && header.rows == header.height);
  if (header.magic != kMagic || (!has_shape && (header.rows != 0 || !report.shape.empty()))) {
    report.flaw = ReportFlaw::malformed;
  } else if (has_shape && (header.dtype != wire.dtype || report.shape.size() != wire.bytes() ||
                           uint64_t{header.width} * header.height != wire.values())) {
    report.flaw = ReportFlaw::wrong_format;
  }
  return report;
}

}  // namespace aortc
