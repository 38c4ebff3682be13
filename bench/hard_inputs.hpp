// Made-up frames, for any sensors, on which a loop's timing might differ: see docs/timing.md.
#pragma once

#include <string_view>
#include <vector>

#include "bench/memory_ports.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc::bench {

enum class Input { usual, dark, saturated, noisy, half_lit, denormal, non_finite, clipping };
inline constexpr size_t kInputKinds = 8;
std::string_view name_of(Input input);

// Light, above the dark, that passes the sensor's thresholds.
double bright_counts(const SensorParameters& sensor);
// An image in the camera's own type and order.
std::vector<std::byte> as_sent(const SensorParameters& sensor, std::span<const double> image);

class HardInputs {
 public:
  explicit HardInputs(const Parameters& parameters);

  // Without those that no sensor's pixels can hold.
  const std::vector<Input>& kinds() const { return kinds_; }
  // The place in kinds() of this frame's. Each round has all, in an order of its own, so that no disturbance
  // with a period falls on one.
  size_t turn_of(uint64_t frame) const noexcept { return order_[frame % order_.size()]; }
  Reel reel_for(size_t sensor) const;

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
