// The consecutive frames of a recording that go into one AOT file. Everything here throws InputError.
#pragma once

#include <string>
#include <vector>

#include "pipeline/control/offload.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"
#include "telemetry/recording/reader.hpp"
#include "tools/export/aot_document.hpp"

namespace aortc::aot {

// What the recorded arrays' columns mean. Unlike `compile`, it inverts no matrix, which may take minutes.
struct Layout {
  explicit Layout(const Settings& settings);
  bool same_shape(const Layout& other) const;

  std::vector<SensorParameters> sensors;
  std::vector<MirrorParameters> mirrors;
  size_t slopes = 0, actuators = 0, modes = 0;
};

// Places in a row of an array.
using Places = std::vector<uint32_t>;
Places consecutive(size_t first, size_t count);

// Sentences on what the file leaves out, or holds only in part.
using Notes = std::vector<std::string>;

class FrameRange {
 public:
  // At most `count` frames from number `first` on, as counted through all segments.
  FrameRange(const std::filesystem::path& folder, uint64_t first, uint64_t count);

  const Manifest& manifest() const { return recording_.manifest(); }
  uint64_t first() const { return first_; }
  uint64_t frames() const { return frames_; }
  const Step& first_frame() const { return first_frame_; }
  const Step& last_frame() const { return last_frame_; }
  // The settings and the layout are those of the first frame.
  const Settings& settings() const { return settings_; }
  const Layout& layout() const { return layout_; }
  uint64_t closed_frames(size_t mirror) const { return closed_frames_[mirror]; }
  const Notes& notes() const { return notes_; }

  // Returns a list with one number for each frame. The results of list() and columns() refer to this object,
  // and must not outlive it.
  List list(double (*number_of)(const Step&)) const;
  // The values at `places` of each frame of a stream, which has `frame_values` of `dtype`.
  Producer columns(std::string stream, DataType dtype, size_t frame_values, Places places) const;

 private:
  struct Piece {
    Segment segment;
    uint64_t first_row, rows;
  };

  std::vector<Piece> find_pieces() const;
  std::vector<Step> frames_of(const Piece& piece) const;
  void survey_frames();
  void note_events();
  void note_streams();

  Recording recording_;
  uint64_t first_, frames_;
  std::vector<Piece> pieces_;
  Step first_frame_, last_frame_;
  Settings settings_;
  Layout layout_;
  std::vector<uint64_t> closed_frames_;
  Notes notes_;
};

}  // namespace aortc::aot
