// A block's open-loop and closed-loop series as matrices, from which all figures of the sky are made.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "adapt/sky/sky_watch.hpp"

namespace aortc::adapt {

// Both matrices are (frames, modes), at an optical gain of 1, and include the sensor's noise.
struct LoopSeries {
  explicit LoopSeries(const SkyInput& input);

  std::vector<Run> runs;     // the block's, without the frames that have no pseudo-open-loop value
  Eigen::MatrixXf open;      // the pseudo-open-loop data
  Eigen::MatrixXf closed;    // the residual, less the shape that is held
  std::vector<bool> usable;  // false for a mode whose values are not finite; its columns are 0
};

// The parts of the runs that remain when the first frames of each are dropped.
std::vector<Run> without_leads(std::span<const Run> runs, size_t lead_frames);

// The most lead frames that any mode needs.
size_t longest_lead(std::span<const ModePlant> plants);

// Frames spread over the runs at uneven steps, so that they do not beat with a vibration. Each has at least
// `lead_frames` before it in its run.
std::vector<Eigen::Index> sample_frames(std::span<const Run> runs, size_t count, size_t lead_frames = 0);

}  // namespace aortc::adapt
