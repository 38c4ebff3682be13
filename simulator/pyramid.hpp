// Simulates a modulated four-sided pyramid WFS in wave optics.
#pragma once

#include <array>
#include <memory>

#include "pipeline/sensor/sensor_parameters.hpp"
#include "simulator/optics.hpp"

namespace aortc::sim {

struct PyramidLayout {
  FrameFormat frame;
  // Where the pupil's four images lie: of the light that falls at (low x, low y) from the apex, then at
  // (high x, low y), (low x, high y) and (high x, high y). They have one size.
  std::array<Box, 4> images;
};

struct PyramidLight {
  double wavelength_um;
  double modulation_radius;  // in wavelengths over the diameter
  double photons_per_pixel;  // of a lit pupil, over its four images
};

// The four images are taken to be too far apart to interfere, and light that is diffracted beyond the square
// around an image is lost.
std::unique_ptr<Optics> make_pyramid(const Pupil& pupil, const PyramidLayout& layout,
                                     const PyramidLight& light);

}  // namespace aortc::sim
