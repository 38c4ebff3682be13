// Checks that a mirror can be calibrated around its flat shape.
#pragma once

#include "config/settings.hpp"

namespace aortc {

// Whether an actuator with these limits can be poked both ways from `flat`.
bool has_room_around(double flat, double min, double max);

// Throws InputError, with the key of its offset, if a mirror has no such actuator.
void require_room_around_flat(const Settings& settings);

}  // namespace aortc
