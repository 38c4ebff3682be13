// The configuration that is tuned, and the sample frames that it is timed on. Bad input throws InputError.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc::tune {

// All that an engine reads for one frame. The carry and the feedback are made up: no timing depends on them.
struct Sample {
  // Copies the sample into the engine's buffers, so that the engine is ready for finish().
  void give_to(Engine& engine) const noexcept;

  std::vector<std::vector<std::byte>> frames;  // one for each sensor
  uint32_t absent = 0;                         // a bit for each absent sensor
  std::vector<float> carry, feedback;
  std::vector<double> known_slopes;  // in float64, for a benchmark shape
};

struct TuningInput {
  // Each applies the "KEY=VALUE" in `overrides`.
  static TuningInput of_recording(const std::filesystem::path& folder,
                                  std::span<const std::string> overrides);
  static TuningInput of_shape(std::string_view name, std::span<const std::string> overrides);
  static TuningInput with_made_up_frames(Settings settings);

  Settings settings;  // with no `tuning`, and no knob that the user did not choose
  Parameters parameters;
  std::vector<Sample> samples;  // used in rotation
};

}  // namespace aortc::tune
