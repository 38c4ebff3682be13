// Builds a Karhunen-Loeve modal basis from the positions of the mirrors' actuators.
#pragma once

#include <optional>
#include <vector>

#include "base/array.hpp"

namespace aortc::calibration {

struct ActuatorPlace {
  double x = 0, y = 0;  // in cells of the map
};

struct MirrorLayout {
  bool mapped = false;
  std::vector<std::optional<ActuatorPlace>> actuators;  // nothing for one that is not to be moved
};

// Reads the positions from a mask, or from an image of actuator numbers in which an actuator may cover
// several cells. The numbers count from 1, or from 0 where the rest of the image is negative and the highest
// is `actuators` - 1. Throws InputError.
MirrorLayout layout_from_map(const Array& map, size_t actuators);

// (actuators of all mirrors, modes). A mapped mirror gives the eigenvectors of Kolmogorov turbulence at its
// actuators, without piston, the strongest first and each of rms 1. Any other gives a mode for each actuator.
// The mirror with the fewest actuators comes first.
Array karhunen_loeve_basis(const std::vector<MirrorLayout>& mirrors);

}  // namespace aortc::calibration
