// Weights that put mirrors with different units on one scale, so that one cut of the singular values does not
// drop the whole of the mirror whose unit moves the slopes least.
#pragma once

#include <Eigen/Core>
#include <optional>

#include "calibration/matrix/interaction_file.hpp"

namespace aortc::calibration {

// A factor for each column of `response`, which gives every mirror's part the same largest singular value.
// With a basis the columns are its modes, and those that move the same mirrors are one part. `mirrors` may be
// empty. Returns nothing if there is only one part.
std::optional<Eigen::VectorXd> mirror_weights(const Array& response, const std::optional<Array>& basis,
                                              const InteractionFile& interaction,
                                              std::span<const MirrorLayout> mirrors);

}  // namespace aortc::calibration
