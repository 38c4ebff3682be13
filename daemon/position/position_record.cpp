#include "daemon/position/position_record.hpp"

#include <cstring>

#include "base/array.hpp"

namespace aortc {
namespace {

size_t command_bytes(const PositionHead& head) {
  return size_t{head.width} * head.height * value_bytes(static_cast<DataType>(head.dtype));
}

}  // namespace

std::optional<PositionRecord> PositionRecord::parse(std::string_view bytes) {
  PositionRecord record;
  PositionHead& head = record.head;
  if (bytes.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes.data(), sizeof head);
  const size_t size = command_bytes(head);
  if (head.knowledge == Knowledge::queued) head.knowledge = Knowledge::unknown;
  if (head.magic != PositionHead().magic || head.in_force > 2 || head.ending > Ending::clean ||
      head.knowledge > Knowledge::unknown || (head.knowledge == Knowledge::known && head.in_force == 0) ||
      bytes.size() != sizeof head + 2 * size) {
    return std::nullopt;
  }
  if (head.in_force == 0) return record;
  const auto command =
      std::as_bytes(std::span(bytes)).subspan(sizeof head + (head.in_force - 1) * size, size);
  record.command.assign(command.begin(), command.end());
  return record;
}

std::vector<std::byte> PositionRecord::bytes() const {
  PositionHead written = head;
  written.in_force = command.empty() ? 0 : 1;
  std::vector<std::byte> all(sizeof head + 2 * command_bytes(head));
  std::memcpy(all.data(), &written, sizeof written);
  copy_values(command, all.data() + sizeof head);
  return all;
}

bool PositionRecord::has_format(const WireFormat& wire) const {
  return head.dtype == static_cast<uint32_t>(wire.dtype) && head.width == wire.width &&
         head.height == wire.height;
}

void PositionRecord::set_format(const WireFormat& wire) {
  head.dtype = static_cast<uint32_t>(wire.dtype);
  head.width = wire.width;
  head.height = wire.height;
}

}  // namespace aortc
