// A log-linear histogram of durations up to 10 s, in bins no wider than 1/128 of the values they hold.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace aortc {

class Histogram {
 public:
  Histogram();

  // A negative duration counts as 0.
  void record(int64_t duration_ns);
  void add(const Histogram& other);

  uint64_t count() const { return count_; }
  int64_t max_ns() const { return max_ns_; }
  // The upper edge of the bin that holds this fraction of the values, or the maximum if that is lower.
  int64_t percentile_ns(double fraction) const;

  // As published: see docs/messages.md.
  nlohmann::json to_json() const;

 private:
  std::vector<uint64_t> bins_;
  uint64_t count_ = 0;  // overflow included
  uint64_t overflow_ = 0;
  int64_t max_ns_ = 0;
  double sum_ns_ = 0;
};

}  // namespace aortc
