// The page's one number for controller.gain. Where there is a gain for each mode, it is the one of largest
// size, and a new value scales them all, so that their ratios stay and a mode that is off stays off.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/settings.hpp"

namespace aortc::dashboard {

nlohmann::json describe_gain(const Value& gain);
// Throws std::runtime_error for a change of sign, and for a gain of 0, which has neither sign nor ratios.
Value gain_scaled_to(const Value& gain, double wanted);

}  // namespace aortc::dashboard
