// The rule by which `status`, `top` and the dashboard each keep a short list of published events.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>

namespace aortc {

// Appends an event to a JSON array of at most `most`. Of an event that can recur all night, only the newest
// stays. Up to half of the list is reserved for the latest faults, so that no other event can push those out.
// A malformed event throws, and leaves the list as it was.
void add_recent_event(nlohmann::json& events, nlohmann::json event, size_t most);

}  // namespace aortc
