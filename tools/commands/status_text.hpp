// Puts the daemon's status and events into words. Text that came from the daemon is made safe for a terminal.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace aortc {

class SkyReport;

// "closed (request)", and whether it is ramping or has no mirror.
std::string state_text(const nlohmann::json& status);
// "bench: closed (request), engine cpu, generation 3"
std::string summary_text(const nlohmann::json& status);
// A line for each thing that an operator should act on: unknown positions, a frame rate far from nominal,
// divergence and unsaved keys.
std::vector<std::string> warnings_of(const nlohmann::json& status);
// In a hold or a fault, the lines that say what happened, the mirrors' shapes at that moment and what to do.
std::vector<std::string> advice_of(const nlohmann::json& status);
// The warnings, and then the advice.
std::vector<std::string> notices_of(const nlohmann::json& status);
// Each reason for which the loop is not correcting as it should. There are none if it is healthy.
std::vector<std::string> troubles_of(const nlohmann::json& status);
std::string counters_text(const nlohmann::json& status);
// One for each rank; none for a single process.
std::vector<std::string> rank_lines(const nlohmann::json& status);
// One line of what the report knows, without the later figures if they do not fit into `columns`.
std::string sky_text(const SkyReport& report, const nlohmann::json& status, size_t columns = SIZE_MAX);
std::string event_text(const nlohmann::json& event);
// The time of day in UTC, from a message's time_ns.
std::string time_text(const nlohmann::json& message);

}  // namespace aortc
