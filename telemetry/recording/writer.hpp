// Turns what is read from a Tape into a recording, in the order that it comes: see docs/recording.md.
#pragma once

#include "telemetry/recording/segment_splitter.hpp"

namespace aortc {

// Makes the folder of a recording, with its first manifest. Throws InputError unless it is new or empty.
void begin_recording(const std::filesystem::path& folder, const Manifest& manifest);
// Writes the last manifest, for which room was set aside in case the disk fills.
void end_recording(const std::filesystem::path& folder, const Manifest& manifest);

class RecordingWriter {
 public:
  // The folder must be new or empty, or this throws InputError. The manifest has no segments yet.
  RecordingWriter(std::filesystem::path folder, Manifest manifest, ParameterWriter::FindGeneration find,
                  WriterLimits limits = {});

  // Once one of these three has thrown, only finish() may follow.
  // Writes a generation's parameters unless they are written already. Returns false if they are lost.
  bool keep_generation(uint64_t generation) { return parameters_.write(generation) != nullptr; }
  // `records` must be whole groups that continue the last call's. Those before a snapshot are dropped.
  void take(std::span<const std::byte> records);
  void skip(const std::string& cause) { segments_.skip(cause); }

  // Writes the last manifest. It ends in a gap unless `cause_of_gap` is empty.
  void finish(const std::string& ending, const std::string& cause_of_gap = {});

  bool full() const { return segments_.full(); }
  const Manifest& manifest() const { return manifest_; }

 private:
  const std::filesystem::path folder_;
  Manifest manifest_;
  int64_t manifest_written_ns_ = 0;
  ParameterWriter parameters_;
  SegmentSplitter segments_;
};

}  // namespace aortc
