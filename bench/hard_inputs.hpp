// Made-up frames (dark, saturated, denormal and so on) on which a loop's timing might differ, for any
// sensors. See docs/timing.md.
#pragma once

#include <string_view>
#include <vector>

#include "bench/memory_ports.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc::bench {

enum class Input { usual, dark, saturated, noisy, half_lit, denormal, non_finite, clipping };
inline constexpr size_t kInputKinds = 8;
std::string_view name_of(Input input);

// Returns a level of light, in counts above the dark, that passes the sensor's thresholds.
double bright_counts(const SensorParameters& sensor);
// Converts an image to the camera's own pixel type and order.
std::vector<std::byte> as_sent(const SensorParameters& sensor, std::span<const double> image);

class HardInputs {
 public:
  explicit HardInputs(const Parameters& parameters);

  // The denormal and non-finite kinds are left out unless some sensor sends floats.
  const std::vector<Input>& kinds() const { return kinds_; }
  // Returns the index in kinds() of this frame's input. Each round has every kind once, in a shuffled order,
  // so that a periodic disturbance does not always hit the same kind.
  size_t turn_of(uint64_t frame) const noexcept { return order_[frame % order_.size()]; }
  FrameSequence reel_for(size_t sensor) const;

 private:
  struct Camera {
    MessageHeader header;
    std::vector<std::vector<std::byte>> frames;  // one for each kind
  };

  std::vector<Input> kinds_;
  std::vector<size_t> order_;
  std::vector<Camera> cameras_;
};

}  // namespace aortc::bench
