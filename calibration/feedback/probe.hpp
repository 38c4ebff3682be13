// The mirror shape on which the closed loop is disturbed to measure its rejection, and how much of that shape
// the mirrors' limits allow.
#pragma once

#include "config/settings.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc::calibration::feedback {

// The number of modes in the basis, or 0 without one.
size_t count_modes(const Settings& settings);

// A shape that the loop controls, on which to disturb it. Vectors are over the actuators of all mirrors.
struct Probe {
  // With a basis, the shape is a mode, by default the first whose gain is not 0. Without one, it is read from
  // a file, or else is the control matrix applied to equal slopes. Throws InputError.
  Probe(const Settings& settings, std::optional<size_t> wanted_mode, const std::string& shape_file);

  // The largest multiple of the shape that fits between these commands and the limits, for a signal with a
  // peak of 1 that moves by up to `largest_step` in a frame.
  double room(std::span<const float> commands, double largest_step) const;
  // The smallest stroke among the actuators that the shape moves.
  double stroke() const;
  // Whether an actuator that the shape moves is at the end of its stroke or of its step.
  bool is_limited(std::span<const float> commands, std::span<const float> commands_before) const;
  // How much of the shape is in these commands.
  double share_of(std::span<const float> commands) const;

  std::vector<MirrorParameters> mirrors;
  std::vector<float> shape;  // its largest value is 1 in size
  std::optional<size_t> mode;
  double mode_peak = 1;  // the mode is this times the shape
  // The controller output whose law applies to this shape: the mode, or else the actuator that moves most.
  size_t output = 0;
  size_t outputs = 0;

 private:
  struct Moved {
    size_t actuator;
    double min, max, step;
  };
  void choose_mode(const Settings& settings, std::optional<size_t> wanted_mode);

  std::vector<Moved> moved_;
};

}  // namespace aortc::calibration::feedback
