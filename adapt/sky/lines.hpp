// Finds vibration lines: narrow peaks in the modes' open-loop spectra.
#pragma once

#include <Eigen/Core>
#include <vector>

namespace aortc::adapt {

struct VibrationLine {
  Eigen::Index bin = 0;  // of its peak
  double cycles_per_frame = 0;
  size_t mode = 0;  // that has most of it
  double open_variance = 0, closed_variance = 0;
};

class LineFinder {
 public:
  // The spectra are those of power_spectra(), for one block after another. `mode_sizes` puts the modes on one
  // scale. The strongest line is first.
  std::vector<VibrationLine> find(const Eigen::MatrixXf& open, const Eigen::MatrixXf& closed,
                                  const Eigen::VectorXf& mode_sizes);

 private:
  std::vector<VibrationLine> last_peaks_;
};

// The variance of the peak at the bin of a line, above the spectrum on either side.
double variance_of_peak(const Eigen::Ref<const Eigen::VectorXf>& spectrum, Eigen::Index bin);

}  // namespace aortc::adapt
