// Welch's power spectra of series that have gaps, and the white noise that they show.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <span>
#include <vector>

#include "adapt/model/modal_block.hpp"

namespace aortc::adapt {

// Overlapping stretches of equal length, each within one run.
struct Segments {
  // Nothing if the runs are too short for a spectrum.
  static std::optional<Segments> within(std::span<const Run> runs);

  size_t frames = 0;  // a power of 2
  std::vector<size_t> firsts;
};

// For each column of `series`, a column with the variance in each bin. Bin k is at k / segments.frames cycles
// a frame, and the last is at 0.5.
Eigen::MatrixXf power_spectra(const Eigen::MatrixXf& series, const Segments& segments);

// The variance of the white noise in a spectrum, from its highest frequencies without any lines there.
double white_noise_of(const Eigen::Ref<const Eigen::VectorXf>& spectrum);

}  // namespace aortc::adapt
