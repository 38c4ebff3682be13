#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "config/array.hpp"
#include "config/message.hpp"
#include "pipeline/arithmetic.hpp"

namespace aortc {

class Settings;

// Pixel tables and frame buffers end in this many spare values, so that engines can read whole vectors.
inline constexpr size_t kSparePixels = 16;

struct FrameFormat {
  uint32_t width = 0;
  uint32_t height = 0;
  DataType dtype = DataType::uint16;

  size_t pixels() const { return size_t{width} * height; }
  size_t row_bytes() const { return width * value_bytes(dtype); }
  size_t bytes() const { return height * row_bytes(); }
  size_t padded_bytes() const { return (pixels() + kSparePixels) * value_bytes(dtype); }
  bool operator==(const FrameFormat&) const = default;
};

struct SensorParameters {
  std::string name;
  FrameFormat frame;
  std::vector<float> dark, flat;  // padded
  std::vector<Box> boxes;
  CentroidRule rule{};
  SlopeLayout layout{};
};

struct MirrorParameters {
  std::string name;
  size_t first = 0;  // in the joined command vector
  size_t actuators = 0;
};

// One value for each actuator of the joined command vector. The bounds are rounded inward.
struct ActuatorParameters {
  std::vector<float> offset, park, min, max, step;
};

struct SafetyParameters {
  int64_t ramp_ns = 0;
  int64_t frame_timeout_ns = 0;
  int64_t hold_ns = 0;
  int64_t resume_frames = 0;
  double min_lit = 0;
  double max_saturated = 0;
};

// Everything that the loop computes with. It never changes: a new one takes its place between two frames.
struct Parameters {
  int64_t period_ns = 0;  // 0 where no rate is given
  int64_t deadline_ns = 0;

  std::vector<SensorParameters> sensors;
  std::vector<float> reference;  // one for each slope

  Array matrix;                        // (outputs, slopes); without values where there is none
  std::vector<float> gain, retention;  // one for each output; retention is 1 - leak

  std::vector<MirrorParameters> mirrors;
  ActuatorParameters actuator;
  SafetyParameters safety;

  size_t slopes() const { return reference.size(); }
  size_t outputs() const { return gain.size(); }
  size_t actuators() const { return actuator.offset.size(); }
  bool can_close() const { return outputs() > 0; }

  // Whether an engine built for these can stage `other`.
  bool same_shape(const Parameters& other) const;
};

// Checks that the settings fit together and turns them into data. Throws InputError.
Parameters compile(const Settings& settings);

}  // namespace aortc
