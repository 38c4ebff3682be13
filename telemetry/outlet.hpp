// The interface through which telemetry is published. Only the telemetry thread calls it, and no call may
// block.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace aortc {

class Outlet {
 public:
  virtual ~Outlet() = default;

  // False if a subscriber was too slow for it.
  virtual bool publish(std::string_view topic, std::string_view body) = 0;
  // Processes new and cancelled subscriptions, and returns whether subscriptions() changed.
  virtual bool follow_subscribers() = 0;
  // The topic prefixes that have a subscriber.
  virtual const std::set<std::string>& subscriptions() const = 0;
};

}  // namespace aortc
