// Builds the `status` message from the loop's report and its Profile: names, rates and thread placement.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "telemetry/layout.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

// The cores and priority that a thread of the loop actually got.
struct ThreadPlacement {
  std::string name;
  std::vector<int> cores;
  int priority = 0;
  std::vector<std::string> refusals;  // each with its remedy
};

struct Placement {
  std::vector<ThreadPlacement> threads;
  bool memory_locked = false;
  std::vector<std::string> refusals;  // other than the threads'

  std::vector<std::string> all_refusals() const;
};

struct RankProfile {
  std::string host, engine;
};

// What telemetry needs beside the loop's own report.
struct Profile {
  std::string name;
  std::string engine;
  double rate_hz = 0;
  int64_t deadline_ns = 0;
  int64_t interval_ns = kSecondNs;
  bool publishes_stages = false;
  bool named_in_log = false;  // as one of several loops
  std::vector<std::string> sensors, mirrors, offloads;
  std::vector<RankProfile> ranks;  // empty for a single process
  std::shared_ptr<const Layout> layout;
  Placement placement;

  std::string log_prefix() const { return named_in_log ? name + ": " : ""; }
  // The list (sensors, mirrors or offloads) that event.source indexes; null if the event has no source.
  const std::vector<std::string>* sources_of(const Event& event) const;
};

// The fields of `status` that come from these two.
nlohmann::json status_of(const LoopReport& report, const Profile& profile);

}  // namespace aortc
