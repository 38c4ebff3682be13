// What each cause of the loop's state means, and what an operator should do about it. The log and every
// display take their words from this one table.
#pragma once

#include <string>
#include <string_view>

#include "telemetry/event.hpp"

namespace aortc {

std::string_view explanation_of(Cause cause);
// Whole sentences that say what to do next. It is empty unless the state is `hold` or `fault`.
std::string remedy_for(LoopState state, Cause cause);

}  // namespace aortc
