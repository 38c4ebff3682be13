// The pupil as it lies on a mirror's lattice, and the wavefronts that commands make there.
#pragma once

#include <Eigen/Core>
#include <functional>

#include "adapt/sky/actuator_layout.hpp"
#include "adapt/sky/control_space.hpp"

namespace aortc::adapt {

// Lengths are in pitches. The pupil is a disc of the area that the actuators in use cover, less their rim.
struct PupilGeometry {
  PupilGeometry(const ControlSpace& space, const MirrorRows& rows, const ActuatorLayout& layout,
                double disc_over_width);

  // For each column of commands, the variance of the wavefront over the pupil. Influence functions are
  // Gaussian, with a peak of 1 and the value `coupling` at the next actuator.
  Eigen::VectorXd wavefront_variances(const Eigen::Ref<const ControlSpace::Matrix>& commands,
                                      double coupling) const;
  // Likewise the Strehl ratio on the axis.
  Eigen::VectorXd strehl_ratios(const Eigen::Ref<const ControlSpace::Matrix>& commands_rad,
                                double coupling) const;

  // How unevenly the commands' curvature varies over the middle of the pupil, as the mean over the actuators
  // divided by the median. Turbulence gives about 1. The commands are (actuators, frames).
  double unevenness(const Eigen::MatrixXf& commands) const;

  MirrorRows mirror;
  Eigen::MatrixXi cells;                                      // the layout's, without its empty margins
  Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic> in_use;  // for each cell
  Eigen::Vector2d centre;                                     // as (row, column)
  double diameter = 0;                                        // 0 if too few actuators are in use
  double corrected_modes = 0;
  // The next two are for each actuator of the mirror, and 0 where it is not in use.
  Eigen::MatrixX2f places;  // from the centre, as (row, column)
  Eigen::VectorXf taper;    // a parabola that falls from 1 at the centre to 0 just beyond the pupil

 private:
  using Measure = std::function<double(const Eigen::ArrayXf& wavefront_without_piston)>;
  Eigen::VectorXd measure_wavefronts(const Eigen::Ref<const ControlSpace::Matrix>& commands, double coupling,
                                     const Measure& measure) const;
};

}  // namespace aortc::adapt
