// Checks a wait that the user gave, by comparing a few pokes with the same after a longer wait.
#pragma once

#include "calibration/response/push_pull.hpp"

namespace aortc::calibration::response {

// Returns the plan's wait if the pokes show whole by then, and otherwise doubles it until they do. Throws if
// they never do.
int64_t sufficient_wait_frames(PokeDriver& driver, const PokeHeadroom& headroom, std::span<const Shape> pokes,
                               const PushPullPlan& plan);

}  // namespace aortc::calibration::response
