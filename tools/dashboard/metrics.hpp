// Renders the daemons' telemetry as metrics in Prometheus's text format. See docs/runbook.md.
#pragma once

#include <list>

#include "tools/dashboard/feed.hpp"

namespace aortc::dashboard {

std::string metrics_of(const std::list<Feed>& feeds);

}  // namespace aortc::dashboard
