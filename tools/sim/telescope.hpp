// The light's path, from the sky by way of the mirror to the camera: see docs/simulator.md.
#pragma once

#include "tools/sim/atmosphere.hpp"
#include "tools/sim/detector.hpp"
#include "tools/sim/mirror.hpp"
#include "tools/sim/shack_hartmann.hpp"

namespace aortc::sim {

struct Conditions {
  Weather weather;
  double diameter_m = 8;
  double wavelength_um = 1.65;  // at which the Strehl ratio is given
  double photons = 500;         // per lenslet and frame
  double read_noise_e = 1;
  int64_t seed = 1;
};

struct Exposure {
  std::vector<std::byte> pixels;
  Quality open, corrected;  // before and after the mirrors
};

class Telescope {
 public:
  // The sensor must have boxes. Commands are the joined vector of all mirrors, in microns of wavefront.
  Telescope(const Parameters& parameters, const Conditions& conditions);

  const Exposure& expose(double time_s, std::span<const float> command_um);
  // The mean counts with a calibration source in place of the sky: no turbulence and no noise.
  std::span<const float> expose_source(std::span<const float> command_um);

 private:
  void reflect(std::span<const float> command_um);

  double wavelength_um_;
  Pupil pupil_;
  Atmosphere atmosphere_;
  std::vector<Mirror> mirrors_;
  ShackHartmann sensor_;
  Detector detector_;

  Wavefront wavefront_;
  std::vector<float> image_;
  Exposure exposure_;
};

}  // namespace aortc::sim
