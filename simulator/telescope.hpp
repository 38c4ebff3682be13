// Simulates the light's path from the sky by way of the mirrors to the cameras: see docs/simulator.md.
#pragma once

#include <array>
#include <deque>

#include "simulator/camera.hpp"
#include "simulator/mirror.hpp"
#include "simulator/night.hpp"

namespace aortc::sim {

// Tip and tilt, in microns rms.
using Pointing = std::array<float, 2>;

// The pupil, the mirrors and the cameras, without a sky.
struct Instrument {
  // Throws InputError.
  Instrument(const Settings& settings, const Parameters& parameters, const Conditions& conditions);

  // Commands are the joined vector of all mirrors, in microns of wavefront.
  std::vector<float> flat_um() const;
  void reflect(std::span<const float> command_um, Wavefront& wavefront) const;

  Pupil pupil;
  Modes tip_tilt;
  std::vector<Mirror> mirrors;
  std::vector<Camera> cameras;
};

struct Exposure {
  std::vector<std::span<const std::byte>> frames;  // one for each sensor; empty where none is due
  Quality open, corrected;                         // before and after the pointing and the mirrors
};

class Telescope {
 public:
  // Throws InputError.
  Telescope(const Settings& settings, const Parameters& parameters, const Conditions& conditions);

  const Night& night() const { return night_; }
  void set_light(Light light) { light_ = light; }
  // Call it once for each period.
  const Exposure& expose(double time_s, std::span<const float> command_um, const Pointing& pointing);

 private:
  // Takes the newest command, and returns the mirrors' mean shape during this exposure.
  std::vector<float> lagged(std::span<const float> command_um, double delay_frames);

  Night night_;
  Conditions built_for_;  // the night scales the light and the turbulence from these
  Instrument instrument_;
  Atmosphere atmosphere_;

  Light light_ = Light::star;
  std::deque<std::vector<float>> commands_um_;  // the newest first
  Wavefront wavefront_;
  Exposure exposure_;
};

}  // namespace aortc::sim
