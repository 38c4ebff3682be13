// Keeps one daemon's newest report on the sky for the dashboard, and half an hour of its scalar figures.
#pragma once

#include <deque>

#include "cli/sky_report.hpp"

namespace aortc::dashboard {

class SkyFeed {
 public:
  void take(nlohmann::json body);

  // These take the daemon's latest status. The first returns null unless a report has come and is not stale.
  const SkyReport* current(const nlohmann::json& status) const;
  nlohmann::json overview(const nlohmann::json& status) const;

  // The report as it came, and the history.
  nlohmann::json detail() const;

 private:
  std::optional<SkyReport> report_;
  uint64_t revision_ = 0;
  std::deque<nlohmann::json> history_;  // each has `time_s`, and some of the report's fields
};

}  // namespace aortc::dashboard
