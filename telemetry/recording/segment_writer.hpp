// Writes the FITS files of one segment of a recording: its state, its tables of steps and its arrays.
#pragma once

#include <deque>
#include <optional>

#include "telemetry/recording/growing_fits.hpp"
#include "telemetry/recording/manifest.hpp"
#include "telemetry/recording/records.hpp"
#include "telemetry/recording/state_file.hpp"

namespace aortc {

class SegmentWriter {
 public:
  // Makes the folder. The manifest names the sensors and the streams.
  SegmentWriter(const std::filesystem::path& folder, const Manifest& manifest, const RowShapes& shapes,
                std::vector<StatePart> state);

  // `arrays` are the other records of the step's group.
  void add(Step step, std::span<const TapeRecord> arrays);
  // Writes what was added, and then counts it in `segment`.
  void flush(Segment& segment);

  const RowShapes& shapes() const { return shapes_; }
  uint64_t bytes() const { return bytes_; }

 private:
  void add_row(GrowingFits* file, RecordKind kind, std::optional<size_t> place,
               std::span<const TapeRecord> arrays);

  const RowShapes shapes_;
  std::deque<GrowingFits> files_;
  // Null where there is no such file.
  std::vector<GrowingFits*> pixels_;
  GrowingFits *slopes_ = nullptr, *modes_ = nullptr, *commands_ = nullptr, *own_clock_ = nullptr;
  GrowingFits *frame_table_ = nullptr, *event_table_ = nullptr;
  uint64_t frames_ = 0, events_ = 0, bytes_ = 0;
};

}  // namespace aortc
