// Writes consecutive records of a Tape as segments, and lists those and the gaps between them in a manifest.
#pragma once

#include <limits>

#include "telemetry/recording/parameter_writer.hpp"
#include "telemetry/recording/segment_writer.hpp"

namespace aortc {

struct WriterLimits {
  uint64_t segment_bytes = std::numeric_limits<uint64_t>::max();
  uint64_t frames = std::numeric_limits<uint64_t>::max();
};

// Once a call has thrown, only abandon() may follow.
class SegmentSplitter {
 public:
  // The manifest has no segments yet. Their folders are numbered from `first_number` on.
  SegmentSplitter(std::filesystem::path folder, Manifest& manifest, ParameterWriter& parameters,
                  WriterLimits limits = {}, size_t first_number = 1);

  // `records` must be whole groups that continue the last call's. Those before a snapshot are dropped.
  void take(std::span<const std::byte> records);
  void skip(const std::string& cause);
  // Closes the files without writing more. Lists no gap if the cause is empty.
  void abandon(const std::string& cause_of_gap);

  bool full() const { return frames_ == limits_.frames; }

 private:
  struct SegmentStart {
    Snapshot snapshot;
    std::vector<StatePart> state;
  };

  bool keep_generation(uint64_t number);
  void take_step(const Step& step, std::span<const TapeRecord> arrays);
  void take_snapshot(std::span<const TapeRecord> group);
  void begin_segment();
  void flush();
  void note_gap(const std::string& cause);

  const std::filesystem::path folder_;
  Manifest& manifest_;
  ParameterWriter& parameters_;
  const WriterLimits limits_;
  const size_t first_number_;

  std::shared_ptr<const Generation> generation_;
  std::optional<SegmentStart> beginning_;  // of a segment that has no step yet, and so no folder
  std::optional<SegmentWriter> segment_;
  uint64_t frames_ = 0;
  std::optional<uint64_t> sequence_, flushed_sequence_;
};

}  // namespace aortc
