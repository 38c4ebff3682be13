// Reads a basis of modes as a matrix of shape (actuators of all mirrors, modes). For a single mirror that has
// a map, it may be given as a cube of one image for each mode.
#pragma once

#include "config/settings.hpp"

namespace aortc {

// Both throw InputError.
Array configured_basis(const Settings& settings);  // reconstructor.modes_to_commands
Array basis_from_file(const std::filesystem::path& name, Settings settings);

}  // namespace aortc
