// Simulates one configured WFS, optics and detector together, from the wavefront to its raw frames.
#pragma once

#include <memory>
#include <optional>

#include "config/settings.hpp"
#include "simulator/conditions.hpp"
#include "simulator/detector.hpp"
#include "simulator/optics.hpp"

namespace aortc::sim {

// The pupil that suits the first sensor. Throws InputError.
Pupil pupil_for(const Settings& settings, const SensorParameters& first, double diameter_m);

class Camera {
 public:
  // Throws InputError for a sensor that cannot be simulated.
  Camera(const Settings& settings, const Parameters& parameters, size_t sensor, const Pupil& pupil,
         const Conditions& conditions);

  // Takes one period's light. Returns a frame, or nothing while a longer exposure goes on.
  // `brightness` multiplies the photons of the conditions.
  std::span<const std::byte> expose(const Wavefront& wavefront, double brightness);
  // The mean counts, with no noise and no rounding.
  std::span<const float> mean_counts(const Wavefront& wavefront);

 private:
  std::unique_ptr<Optics> optics_;
  Detector detector_;
  std::optional<double> vector_photons_;  // of a vector, whose values carry the noise of that much light
  int64_t periods_per_frame_;

  int64_t periods_ = 0;
  Wavefront mean_wavefront_;
  std::vector<float> image_;
  std::vector<std::byte> pixels_;
};

}  // namespace aortc::sim
