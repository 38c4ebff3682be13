// A few seconds of a closed loop's modal telemetry, and the model of the plant that explains it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace aortc::adapt {

// Frames that followed each other with none lost or skipped, as places in a block.
struct Run {
  size_t first = 0, frames = 0;
};

// Each series is held mode by mode, in the units of the basis.
struct ModalBlock {
  std::span<const float> sensed_of(size_t mode) const { return series(sensed, mode); }
  std::span<const float> applied_of(size_t mode) const { return series(applied, mode); }
  std::span<const float> probe_of(size_t mode) const { return series(probe, mode); }

  size_t modes = 0, frames = 0;
  std::vector<Run> runs;       // in order, and covering every frame
  std::vector<float> sensed;   // the residual as the sensor saw it, noise included
  std::vector<float> applied;  // the command that was made from that frame
  std::vector<float> probe;    // the white noise that was added into that command; empty if there was none

 private:
  std::span<const float> series(const std::vector<float>& values, size_t mode) const {
    return values.empty() ? std::span<const float>() : std::span(values).subspan(mode * frames, frames);
  }
};

// With a delay of n + f frames,
//   sensed[t] = optical_gain * (turbulence[t] + (1 - f) * applied[t-n] + f * applied[t-n-1]) + noise[t].
struct ModePlant {
  size_t whole_frames() const { return static_cast<size_t>(delay_frames); }
  double late_share() const { return delay_frames - static_cast<double>(whole_frames()); }
  // The first frames of a run have no pseudo-open-loop value, since their commands came before it.
  size_t lead_frames() const { return whole_frames() + 1; }

  double delay_frames = 2;
  double optical_gain = 1;
};

double mean_optical_gain(std::span<const ModePlant> plants);

// What the sensor would have seen of the turbulence with a flat mirror, at an optical gain of 1. The result
// has a value for each frame of the block, which is 0 in the lead of each run.
std::vector<double> pseudo_open_loop(const ModalBlock& block, size_t mode, const ModePlant& plant);

}  // namespace aortc::adapt
