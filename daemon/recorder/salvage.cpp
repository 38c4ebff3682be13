#include "daemon/recorder/salvage.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

namespace aortc {
namespace {

// Returns an upper bound, which assumes that the stretch becomes a segment of its own.
uint64_t bytes_on_disk(const Snapshot& snapshot, std::span<const std::byte> stretch) {
  constexpr uint64_t kBytesPerImage = 5760;  // its header and its padding
  constexpr uint64_t kBytesPerStep = 160;
  const auto sensors = std::ranges::count_if(snapshot.shapes.pixels, &RowShapes::Image::bytes);
  uint64_t bytes = (10 + static_cast<uint64_t>(sensors)) * kBytesPerImage;
  while (!stretch.empty()) {
    const TapeRecord record = next_record(stretch);
    if (record.header.kind == RecordKind::state_values) bytes += kBytesPerImage + record.values.size();
    if (record.header.kind != RecordKind::step) continue;
    const bool is_frame = record.as<Step>().kind == StepKind::frame;
    bytes += kBytesPerStep + (is_frame ? snapshot.shapes.bytes() : snapshot.shapes.actuators * sizeof(float));
  }
  return bytes;
}

}  // namespace

// It copies from the newest stretch backwards, since the loop is overwriting the oldest.
TapeCopy copy_tape_end(Recorder& recorder, uint64_t quota_bytes, size_t most_stretches) {
  const Tape& tape = recorder.tape();
  TapeCopy kept;
  uint64_t from = tape.newest_snapshot();
  uint64_t to = tape.end();
  uint64_t later_bytes = 0;  // of all but the oldest generation's arrays
  kept.end = to;
  while (from < to && kept.stretches.size() < most_stretches) {
    TapeChunk stretch;
    stretch.reserve(std::min<uint64_t>(to - from, tape.capacity()));
    if (!tape.read(from, to, {}, stretch)) break;
    std::span<const std::byte> rest = stretch;
    const auto snapshot = next_record(rest).as<Snapshot>();
    auto generation = recorder.find(snapshot.generation);
    if (!generation) break;
    later_bytes += bytes_on_disk(snapshot, stretch);
    if (const auto next = kept.generations.begin();
        next != kept.generations.end() && next->second != generation)
      later_bytes += own_array_bytes(next->second->settings, &generation->settings);
    const uint64_t bytes = later_bytes + own_array_bytes(generation->settings);
    if (bytes > quota_bytes && kept.stretches.empty()) {
      throw std::runtime_error(fmt::format("recorder.quota_mb: found {}, expected at least {} for a dump",
                                           quota_bytes >> 20, (bytes >> 20) + 1));
    }
    if (bytes > quota_bytes) break;
    kept.disk_bytes = bytes;
    kept.generations[snapshot.generation] = std::move(generation);
    kept.stretches.push_front(std::move(stretch));
    kept.begin = from;
    to = std::exchange(from, snapshot.previous);
  }
  return kept;
}

}  // namespace aortc
