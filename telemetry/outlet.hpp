#pragma once

#include <set>
#include <string>
#include <string_view>

namespace aortc {

// Where telemetry goes. Only the telemetry thread calls it, and nothing here may wait.
class Outlet {
 public:
  virtual ~Outlet() = default;

  // False if a subscriber was too slow for it.
  virtual bool publish(std::string_view topic, std::string_view body) = 0;
  // Takes note of those who came and went, and says whether that changed subscriptions().
  virtual bool follow_subscribers() = 0;
  // The beginnings of topics that somebody wants.
  virtual const std::set<std::string>& subscriptions() const = 0;
};

}  // namespace aortc
