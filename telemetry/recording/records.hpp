// The records on a Tape, each a header and its values. They are never stored: only the daemon and `aortc
// record` see them, and the two compare kTapeVersion.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <stdexcept>

#include "config/schema.hpp"
#include "formats/message.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc {

inline constexpr int kTapeVersion = 2;
inline constexpr size_t kRecordAlignment = 16;

// Records come in these groups, each of which is on the tape whole or not at all:
//   any of pixels, slopes, modes and commands, and then a step
//   a snapshot, a state_name and a state_values for each part, and then a state_end
//   a frame_lost
enum class RecordKind : uint8_t {
  pixels,
  slopes,
  modes,
  commands,
  step,
  snapshot,
  state_name,
  state_values,
  state_end,
  frame_lost
};

struct RecordHeader {
  RecordKind kind = RecordKind::step;
  uint8_t place = 0;  // of the sensor or the mirror
  DataType dtype = DataType::uint8;
  uint32_t unused = 0;
  uint64_t bytes = 0;

  bool ends_group() const noexcept {
    return kind == RecordKind::step || kind == RecordKind::state_end || kind == RecordKind::frame_lost;
  }
  uint64_t whole_bytes() const noexcept {
    return sizeof *this + (bytes + kRecordAlignment - 1) / kRecordAlignment * kRecordAlignment;
  }
};
static_assert(sizeof(RecordHeader) == kRecordAlignment);

// The shape of one frame's arrays.
struct RowShapes {
  struct Image {
    uint32_t width = 0, height = 0;
    DataType dtype = DataType::uint8;

    size_t bytes() const { return size_t{width} * height * value_bytes(dtype); }
    bool operator==(const Image&) const = default;
  };

  size_t bytes() const {
    size_t total = (size_t{slopes} + modes + actuators) * sizeof(float);
    for (const Image& image : pixels) total += image.bytes();
    return total;
  }
  bool operator==(const RowShapes&) const = default;

  std::array<Image, kMaxListEntries> pixels;
  uint32_t slopes = 0, modes = 0, actuators = 0;
};

// A place at which a recording can begin.
struct Snapshot {
  uint64_t previous = 0;  // the position of the one before; its own for the first
  uint64_t generation = 0, sequence = 0;
  RowShapes shapes;
  uint32_t begins_segment = 0;  // 1 if the next step needs this state in the recording
};

struct TapeRecord {
  template <class T>
  T as() const {
    if (values.size() != sizeof(T)) throw std::runtime_error("the daemon sent a record of the wrong size");
    T value;
    std::memcpy(&value, values.data(), sizeof value);
    return value;
  }

  RecordHeader header;
  std::span<const std::byte> values;
};

// Takes the first record off `bytes`.
inline TapeRecord next_record(std::span<const std::byte>& bytes) {
  RecordHeader header;
  if (bytes.size() >= sizeof header) std::memcpy(&header, bytes.data(), sizeof header);
  if (header.bytes > bytes.size() || header.whole_bytes() > bytes.size())
    throw std::runtime_error("the daemon sent a record that is cut short");
  const TapeRecord record{header, bytes.subspan(sizeof header, header.bytes)};
  bytes = bytes.subspan(header.whole_bytes());
  return record;
}

}  // namespace aortc
