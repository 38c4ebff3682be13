// Estimates the turbulence, the error budget and the Strehl ratio, for one layout of the mirror.
#pragma once

#include <optional>
#include <vector>

#include "adapt/sky/turbulence_fit.hpp"

namespace aortc::adapt {

struct TelescopeFacts {
  double diameter_m = 0, command_unit_m = 0, wavelength_m = 0;
  double lenslets = 0;  // of a Shack-Hartmann sensor; 0 for any other kind
};

// Each vector has a mean square for each mode, in the units of the basis.
struct ModalErrors {
  Eigen::VectorXd sensed;            // the residual as it was measured, at an optical gain of 1
  Eigen::VectorXd sensor_noise;      // the part of that which is not on the wavefront
  Eigen::VectorXd propagated_noise;  // the part that the law has put on the mirror
  double optical_gain = 0;           // the mean over the modes
};

struct ErrorBudget {
  double fitting_m = 0, temporal_m = 0, noise_m = 0, total_m = 0;  // rms
  double strehl = 0;
};

// The space must outlive it.
class ImageQuality {
 public:
  ImageQuality(const ControlSpace& space, PupilGeometry pupil, const TelescopeFacts& telescope);

  // Whether the modes can make tip and tilt. If not, what they leave is unseen and depends on the outer
  // scale.
  bool corrects_tilt() const { return corrects_tilt_; }
  // `commands` is a sample of the open-loop data, as (actuators of the mirror, frames).
  void add(const BlockAnalysis& block, const Eigen::MatrixXf& commands);
  // The average over the latest blocks.
  std::optional<Turbulence> turbulence() const;
  // The rms of what the loop cannot see: scales that are finer than its modes, and their aliases.
  double fitting_error_m(const Turbulence& turbulence) const;
  // Of this block alone. All modes must lie on the pupil's mirror.
  ErrorBudget error_budget(const LoopSeries& series, const ModalErrors& errors,
                           const Turbulence& turbulence) const;

 private:
  // Modes overlap on the wavefront, which the modal variances do not show. Whole frames do.
  struct FrameSample {
    Eigen::MatrixXf commands;  // (actuators, frames)
    double variance = 0;       // the mean of the frames' wavefronts
    double scale = 0;          // that, over what mode_weights_ makes of the same frames
  };
  FrameSample sample_of(const Eigen::MatrixXf& frames, double coupling) const;

  const ControlSpace& space_;
  PupilGeometry pupil_;
  TelescopeFacts telescope_;
  double pitch_m_;
  std::vector<SpatialBand> bands_;
  std::vector<BandStatistics> statistics_;
  Eigen::VectorXd mode_weights_;  // the variance of each mode's wavefront, for a usual mirror
  bool corrects_tilt_;
  bool is_disturbed_ = false;  // in the latest block
};

}  // namespace aortc::adapt
