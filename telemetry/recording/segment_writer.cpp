#include "telemetry/recording/segment_writer.hpp"

namespace aortc {

SegmentWriter::SegmentWriter(const std::filesystem::path& folder, const Manifest& manifest,
                             const RowShapes& shapes, std::vector<StatePart> state)
    : shapes_(shapes) {
  create_directory(folder);
  write_state(folder / "state.fits", std::move(state));
  frame_table_ = &files_.emplace_back(folder / "frames.fits");
  event_table_ = &files_.emplace_back(folder / "events.fits");
  for (size_t at = 0; manifest.streams.pixels && at < manifest.sensors.size(); ++at) {
    const RowShapes::Image& image = shapes.pixels.at(at);
    pixels_.push_back(&files_.emplace_back(folder / ("pixels." + manifest.sensors[at] + ".fits"), image.dtype,
                                           std::vector<size_t>{image.height, image.width}));
  }
  const auto vectors = [&](const char* name, bool wanted, size_t length) {
    return wanted && length > 0 ? &files_.emplace_back(folder / name, DataType::float32, std::vector{length})
                                : nullptr;
  };
  slopes_ = vectors("slopes.fits", manifest.streams.slopes, shapes.slopes);
  modes_ = vectors("modes.fits", manifest.streams.modes, shapes.modes);
  commands_ = vectors("commands.fits", manifest.streams.commands, shapes.actuators);
  own_clock_ = vectors("own_clock.fits", manifest.streams.commands, shapes.actuators);
}

void SegmentWriter::add(Step step, std::span<const TapeRecord> arrays) {
  step.row = frames_;
  bytes_ += frame_table_->row_bytes();
  if (step.kind != StepKind::frame) {
    event_table_->append(step);
    if (step.kind == StepKind::command) add_row(own_clock_, RecordKind::commands, {}, arrays);
    ++events_;
    return;
  }
  frame_table_->append(step);
  for (size_t at = 0; at < pixels_.size(); ++at) {
    if ((step.absent >> at & 1U) == 0) {
      add_row(pixels_[at], RecordKind::pixels, at, arrays);
      continue;
    }
    // An absent sensor gets a row of zeros. It is flushed at once, because such rows are far larger than the
    // records that cause them and would pile up in memory.
    pixels_[at]->append(std::vector<std::byte>(pixels_[at]->row_bytes()));
    pixels_[at]->flush();
    bytes_ += pixels_[at]->row_bytes();
  }
  add_row(slopes_, RecordKind::slopes, {}, arrays);
  add_row(modes_, RecordKind::modes, {}, arrays);
  add_row(commands_, RecordKind::commands, {}, arrays);
  ++frames_;
}

void SegmentWriter::add_row(GrowingFits* file, RecordKind kind, std::optional<size_t> place,
                            std::span<const TapeRecord> arrays) {
  if (file == nullptr) return;
  size_t bytes = 0;
  for (const auto& [header, values] : arrays) {
    if (header.kind != kind || (place && header.place != *place)) continue;
    file->append(values);
    bytes += values.size();
  }
  if (bytes != file->row_bytes()) throw std::runtime_error("the daemon sent an array of the wrong size");
  bytes_ += bytes;
}

void SegmentWriter::flush(Segment& segment) {
  for (GrowingFits& file : files_) file.flush();
  segment.frames = frames_;
  segment.events = events_;
}

}  // namespace aortc
