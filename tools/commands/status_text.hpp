// Puts the daemon's status and events into words. Text that came from the daemon is made safe for a terminal.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace aortc {

// "closed (request)", and whether it is ramping or has no mirror.
std::string state_text(const nlohmann::json& status);
// "bench: closed (request), engine cpu, generation 3"
std::string summary_text(const nlohmann::json& status);
// A line for each thing that an operator should act on: unknown positions, divergence and unsaved keys.
std::vector<std::string> notices_of(const nlohmann::json& status);
std::string counters_text(const nlohmann::json& status);
std::string event_text(const nlohmann::json& event);
// The time of day in UTC, from a message's time_ns.
std::string time_text(const nlohmann::json& message);

}  // namespace aortc
