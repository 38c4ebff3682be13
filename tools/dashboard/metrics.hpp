#pragma once

#include <list>

#include "tools/dashboard/feed.hpp"

namespace aortc::dashboard {

// In Prometheus's text format: see docs/dashboard.md.
std::string metrics_of(const std::list<Feed>& feeds);

}  // namespace aortc::dashboard
