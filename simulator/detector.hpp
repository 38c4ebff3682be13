// Simulates a detector that turns light into raw pixels, at one count per electron. The sensor's dark and
// flat undo the offset and gain that it applies.
#pragma once

#include <random>
#include <span>

#include "pipeline/parameters/parameters.hpp"

namespace aortc::sim {

class Detector {
 public:
  Detector(const SensorParameters& sensor, double read_noise_e, uint64_t seed);

  // Replaces each mean number of photons by a draw with photon and read noise.
  void add_noise(std::span<float> electrons);
  // Adds noise to values that are not light, such as those of a `vector` sensor.
  void add_gaussian_noise(std::span<float> values, float rms);
  // Replaces electrons by counts, in the order that the camera sends them.
  void amplify(std::span<float> electrons) const;
  // Rounds and saturates to the frame's type.
  void digitise(std::span<const float> counts, std::vector<std::byte>& pixels) const;

 private:
  DataType dtype_;
  std::vector<uint32_t> pixel_order_;
  std::vector<float> dark_, flat_;
  float read_noise_e_;
  std::mt19937_64 bits_;
  std::normal_distribution<float> normal_;
};

}  // namespace aortc::sim
