// Simulates a Shack-Hartmann WFS in geometric optics: each lenslet makes a Gaussian spot, moved by the
// wavefront's mean gradient over it. Light that leaves its subaperture is lost.
#pragma once

#include "pipeline/parameters/parameters.hpp"
#include "simulator/optics.hpp"

namespace aortc::sim {

class ShackHartmann final : public Optics {
 public:
  static constexpr double kFieldArcsec = 3;  // across the narrowest box
  static constexpr double kSpotFwhmArcsec = 1;

  // The array is scaled to span the pupil. A flat wavefront puts the spots at `reference_px`, the joined
  // vector of reference slopes.
  ShackHartmann(const Pupil& pupil, const SensorParameters& sensor, std::span<const float> reference_px,
                double photons_per_lenslet);

  void illuminate(const Wavefront& wavefront, std::vector<float>& photons) const override;

 private:
  struct Lenslet {
    std::vector<size_t> cells;  // those that are lit, by their low corners
    float photons;
    Box box;
    float rest_x_px, rest_y_px;  // from the middle of the box
  };

  // The fraction of a spot, `shift_px` from the middle, that falls on each of a line of pixels.
  void spread(float shift_px, size_t pixels, std::vector<float>& fractions) const;

  std::vector<Lenslet> lenslets_;
  size_t pupil_columns_;
  FrameFormat frame_;
  float shift_px_per_um_;  // for a difference in path from one node to the next
  float spot_sigma_px_;
};

}  // namespace aortc::sim
