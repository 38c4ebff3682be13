// Gathers each rank's latency for `status`, and finds the rank that has been late. It is for the Publisher.
#pragma once

#include <optional>

#include "telemetry/histogram.hpp"
#include "telemetry/status.hpp"

namespace aortc {

class RankTally {
 public:
  void drain(RanksReport& report, size_t ranks);
  void close_interval(const RanksReport& report);
  // Adds "ranks", "late_rank" and "exchange", of the last whole interval or else of the first so far.
  void add_to(nlohmann::json& status, const RanksReport& report, std::span<const RankProfile> ranks) const;
  // Since the start, for each rank and then for the exchange.
  std::vector<Histogram> totals() const;

 private:
  struct Entry {
    Histogram present, last, total;
    uint64_t late_before = 0;
  };

  std::vector<Entry> entries_;  // for each rank, and then for the exchange
  std::optional<size_t> late_rank_;
  bool has_interval_ = false;
};

}  // namespace aortc
