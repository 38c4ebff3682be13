#pragma once

#include <functional>
#include <limits>
#include <map>

#include "config/settings.hpp"
#include "telemetry/recording/segment_writer.hpp"

namespace aortc {

// What the loop ran on. An array that a generation has kept from the one before shares its values.
struct Generation {
  Settings settings;
  std::string engine, arithmetic;
};

bool shares_array(const Settings& earlier, const std::string& key, const Array& array);

struct WriterLimits {
  uint64_t segment_bytes = std::numeric_limits<uint64_t>::max();
  uint64_t frames = std::numeric_limits<uint64_t>::max();
};

// Turns what is read from a Tape into a recording: see docs/recording-format.md.
class RecordingWriter {
 public:
  // Null if that generation is no longer known.
  using FindGeneration = std::function<std::shared_ptr<const Generation>(uint64_t)>;

  // The folder must be new or empty, or this throws InputError. The manifest has no segments yet.
  RecordingWriter(std::filesystem::path folder, Manifest manifest, FindGeneration find,
                  WriterLimits limits = {});

  // Once one of these three has thrown, only finish() may follow.
  // Writes a generation's parameters, unless it has. False if they are lost.
  bool keep_generation(uint64_t generation);
  // Whole groups, which follow on from the last call's. Nothing is kept before a snapshot.
  void take(std::span<const std::byte> records);
  void skip(const std::string& cause);

  // With no gap if the cause is empty.
  void finish(const std::string& ending, const std::string& cause_of_gap = {});

  bool full() const { return frames_ == limits_.frames; }
  const Manifest& manifest() const { return manifest_; }

 private:
  struct Beginning {
    Snapshot snapshot;
    std::vector<StatePart> state;
  };

  void take_step(const Step& step, std::span<const TapeRecord> arrays);
  void take_snapshot(std::span<const TapeRecord> group);
  void begin_segment();
  void flush();
  void note_gap(const std::string& cause);
  bool in_gap() const { return !manifest_.gaps.empty() && !manifest_.gaps.back().missing; }

  const std::filesystem::path folder_;
  const FindGeneration find_;
  const WriterLimits limits_;
  Manifest manifest_;
  int64_t manifest_written_ns_ = 0;

  std::optional<uint64_t> generation_number_;
  std::shared_ptr<const Generation> generation_;  // the last that was written
  std::map<std::string, std::string> labels_;     // of its arrays' files

  std::optional<Beginning> beginning_;  // of a segment that has no step yet, and so no folder
  std::optional<SegmentWriter> segment_;
  uint64_t frames_ = 0;
  std::optional<uint64_t> sequence_, flushed_sequence_;
};

}  // namespace aortc
