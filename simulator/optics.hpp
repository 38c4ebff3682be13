#pragma once

#include "simulator/pupil.hpp"

namespace aortc::sim {

// What lies between the pupil and a sensor's pixels.
class Optics {
 public:
  virtual ~Optics() = default;

  // Replaces `photons` by the mean number that fall on each pixel of the frame.
  virtual void illuminate(const Wavefront& wavefront, std::vector<float>& photons) const = 0;
};

}  // namespace aortc::sim
