// The interface of a simulated WFS's optics, which turn a wavefront in the pupil into light on the pixels.
#pragma once

#include "simulator/pupil.hpp"

namespace aortc::sim {

class Optics {
 public:
  virtual ~Optics() = default;

  // Replaces `photons` by the mean number that fall on each pixel of the frame.
  virtual void illuminate(const Wavefront& wavefront, std::vector<float>& photons) const = 0;
};

}  // namespace aortc::sim
