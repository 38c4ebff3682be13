// The page's one number for controller.gain. Where there is a gain for each mode, it is the one of largest
// size, and a new value scales them all, so that their ratios stay and a mode that is off stays off.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "config/settings.hpp"

namespace aortc::dashboard {

// `gain` is empty where the key has no value.
nlohmann::json describe_gain(const std::optional<Value>& gain);
// Throws std::runtime_error for a change of sign, or for one that would lose the ratios.
Value gain_scaled_to(const std::optional<Value>& gain, double wanted);

}  // namespace aortc::dashboard
