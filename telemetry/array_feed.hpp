// The telemetry thread's side of ArrayTaps: enables the taps that have subscribers, and publishes their
// arrays.
#pragma once

#include <map>

#include "telemetry/array_taps.hpp"
#include "telemetry/outlet.hpp"
#include "telemetry/status.hpp"

namespace aortc {

class ArrayFeed {
 public:
  ArrayFeed(ArrayTaps& taps, const Profile& profile);

  // Returns how many messages a slow subscriber missed.
  uint64_t serve(Outlet& outlet, bool sample_due);

 private:
  struct Topic {
    std::string name;
    std::map<uint64_t, std::string> by_period;  // those with a period, such as "slopes[10]"
  };

  void open_taps(const std::set<std::string>& subscriptions);
  uint64_t publish_next(Outlet& outlet);

  ArrayTaps& taps_;
  std::map<uint32_t, Topic> topics_;  // by the tap's number
  bool any_sampled_ = false;
  std::string message_;
};

}  // namespace aortc
