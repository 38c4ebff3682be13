// The dashboard's addresses. Beside the assets and /metrics, the page uses /loops/NUMBER/WHAT and /unlock,
// which may change in any version.
#pragma once

#include <list>

#include "tools/dashboard/order_link.hpp"
#include "tools/dashboard/web_server.hpp"

namespace aortc::dashboard {

struct Loops {
  // These return nothing for a path that does not exist.
  std::optional<Document> get(const std::string& path);
  std::optional<Document> post(const std::string& path, const std::string& body);

  std::list<Feed> feeds;
  std::list<OrderLink> order_links;  // one for each feed with --control, and otherwise none
};

}  // namespace aortc::dashboard
