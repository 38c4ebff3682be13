#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "telemetry/loop_report.hpp"

namespace aortc {

// What `status` says beside the loop's own report.
struct Profile {
  std::string name;
  std::string engine;
  double rate_hz = 0;
  int64_t deadline_ns = 0;
  int64_t interval_ns = kSecondNs;
  std::vector<std::string> sensors, mirrors, offloads;

  // The names among which an event of this kind has its source; null if it has none.
  const std::vector<std::string>* sources_of(EventKind kind) const;
};

// The fields of `status` that come from these two.
nlohmann::json status_of(const LoopReport& report, const Profile& profile);

}  // namespace aortc
