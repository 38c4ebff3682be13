#include "telemetry/rank_tally.hpp"

#include <nlohmann/json.hpp>

namespace aortc {

void RankTally::drain(RanksReport& report, size_t ranks) {
  if (ranks == 0) return;
  entries_.resize(ranks + 1);
  while (const auto timing = report.timings.try_pop())
    entries_[std::min(timing->rank, ranks)].present.record(timing->duration_ns);
}

void RankTally::close_interval(const RanksReport& report) {
  has_interval_ = true;
  late_rank_.reset();
  uint64_t most_late = 0;
  for (size_t at = 0; at < entries_.size(); ++at) {
    Entry& entry = entries_[at];
    entry.total.add(entry.present);
    entry.last = std::exchange(entry.present, {});
    if (at + 1 == entries_.size()) break;
    const uint64_t late = report.late[at].get();
    const uint64_t newly_late = late - std::exchange(entry.late_before, late);
    if (newly_late > most_late) late_rank_ = at;
    most_late = std::max(most_late, newly_late);
  }
}

void RankTally::add_to(nlohmann::json& status, const RanksReport& report,
                       std::span<const RankProfile> ranks) const {
  const auto figures_of = [&](size_t at) {
    auto figures = (at >= entries_.size() ? Histogram()
                    : has_interval_       ? entries_[at].last
                                          : entries_[at].present)
                       .to_json();
    figures.erase("bins");
    return figures;
  };
  if (ranks.empty()) return;
  for (size_t at = 0; at < ranks.size(); ++at) {
    status["ranks"].push_back({{"host", ranks[at].host},
                               {"engine", ranks[at].engine},
                               {"late", report.late[at].get()},
                               {"latency", figures_of(at)}});
  }
  status["late_rank"] = late_rank_ ? nlohmann::json(*late_rank_) : nlohmann::json();
  status["exchange"] = figures_of(ranks.size());
}

std::vector<Histogram> RankTally::totals() const {
  std::vector<Histogram> all;
  for (const Entry& entry : entries_) all.emplace_back(entry.total).add(entry.present);
  return all;
}

}  // namespace aortc
