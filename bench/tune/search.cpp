#include "bench/tune/search.hpp"

#include <algorithm>
#include <stdexcept>

#include "base/clock.hpp"
#include "base/quantile.hpp"

namespace aortc::tune {
namespace {

constexpr double kStepRatio = 0.98;   // a smaller gain may be noise, and changes no setting
constexpr double kClearRatio = 0.95;  // of the medians
constexpr size_t kRoundsToWin = 4;

constexpr int64_t kLongestTimingNs = 1500 * kMillisecondNs;
constexpr int64_t kLeastPatienceNs = 5 * kSecondNs;

class Search {
 public:
  Search(const std::vector<EngineSearchSpace>& families, const Runner& runner, int64_t deadline_ns)
      : families_(families), runner_(runner), deadline_ns_(deadline_ns) {
    size_t runs = 2 * kRounds;
    for (const EngineSearchSpace& family : families) {
      ++runs;
      for (const Axis& axis : family.axes) runs += axis.values.size();
    }
    // Half of the time goes to timing, and the other half to building the engines.
    timing_ns_ = std::min(kLongestTimingNs, (deadline_ns - runner.now_ns()) / static_cast<int64_t>(2 * runs));
  }

  Result run() && {
    const Outcome usual = record(families_.at(0).start, deadline_ns_);
    if (!usual.right()) throw std::runtime_error("the default cannot be measured: " + usual.text);
    result_.chosen = families_[0].start;
    result_.default_p99_us = result_.p99_us = usual.p99_us;
    result_.reason = "nothing that was tried is faster";
    for (const EngineSearchSpace& family : families_) descend(family);
    if (best_ > 0) confirm(result_.attempts[best_].knobs);
    return std::move(result_);
  }

 private:
  Outcome record(const Knobs& knobs, int64_t deadline_ns) {
    const int64_t began_ns = runner_.now_ns();
    Outcome outcome = runner_.run(knobs, timing_ns_, deadline_ns);
    costs_ns_.push_back(runner_.now_ns() - began_ns);
    result_.attempts.push_back({knobs, outcome});
    return outcome;
  }

  int64_t patience_ns() const {
    return std::max(kLeastPatienceNs, 4 * std::max(costs_ns_[0], costs_ns_[best_]));
  }

  // Runs a candidate and returns its p99. Returns nothing if time is short, if it is wrong or fails, or if
  // its settings gave the same engine as an earlier candidate's.
  std::optional<double> attempt(const Knobs& knobs) {
    const int64_t duel_ns = static_cast<int64_t>(kRounds) * (costs_ns_[0] + costs_ns_[best_]) * 5 / 4;
    const int64_t now_ns = runner_.now_ns(), latest_ns = deadline_ns_ - duel_ns;
    if (now_ns + 2 * costs_ns_[0] > latest_ns) {
      ++result_.untried;
      return std::nullopt;
    }
    const Outcome outcome = record(knobs, std::min(latest_ns, now_ns + patience_ns()));
    const auto same_engine = [&](const Attempt& other) { return other.outcome.text == outcome.text; };
    if (!outcome.right() || std::ranges::count_if(result_.attempts, same_engine) > 1) return std::nullopt;
    if (outcome.p99_us < kStepRatio * result_.attempts[best_].outcome.p99_us)
      best_ = result_.attempts.size() - 1;
    return outcome.p99_us;
  }

  // Coordinate descent: varies one setting at a time, and keeps its best value while trying the next.
  void descend(const EngineSearchSpace& family) {
    Knobs held = family.start;
    std::optional<double> held_us = &family == families_.data() ? result_.default_p99_us : attempt(held);
    for (const Axis& axis : family.axes) {
      for (const Value& value : axis.values) {
        Knobs knobs = held;
        knobs[axis.key] = value;
        const std::optional<double> p99_us = attempt(knobs);
        if (!p99_us || (held_us && *p99_us >= kStepRatio * *held_us)) continue;
        held = std::move(knobs);
        held_us = p99_us;
      }
    }
  }

  // The best of many runs is partly the luckiest, so only fresh runs count.
  void confirm(const Knobs& challenger) {
    Confirmation& duel = result_.duel.emplace(Confirmation{challenger});
    for (size_t turn = 0; turn < 2 * kRounds; ++turn) {
      const bool of_default = turn % 2 == 0;
      const int64_t now_ns = runner_.now_ns();
      if (now_ns + costs_ns_[of_default ? 0 : best_] > deadline_ns_) {
        result_.reason = "there was no time to confirm the fastest";
        return;
      }
      const Outcome outcome = runner_.run(of_default ? families_[0].start : challenger, timing_ns_,
                                          std::min(deadline_ns_, now_ns + patience_ns()));
      if (!outcome.right()) {
        result_.reason =
            std::string(of_default ? "the default" : "the fastest") + " did not repeat: " + outcome.text;
        return;
      }
      (of_default ? duel.default_us : duel.challenger_us).push_back(outcome.p99_us);
    }
    const bool won = duel.clearly_won();
    if (won) result_.chosen = challenger;
    result_.reason = won ? "it is clearly faster than the default" : "nothing is clearly faster";
    result_.default_p99_us = median(duel.default_us);
    result_.p99_us = median(won ? duel.challenger_us : duel.default_us);
  }

  const std::vector<EngineSearchSpace>& families_;
  const Runner& runner_;
  const int64_t deadline_ns_;
  int64_t timing_ns_;
  Result result_;
  std::vector<int64_t> costs_ns_;  // of each attempt, its set-up included
  size_t best_ = 0;
};

}  // namespace

bool Confirmation::clearly_won() const {
  size_t wins = 0;
  for (size_t round = 0; round < challenger_us.size(); ++round)
    wins += challenger_us[round] < default_us[round] ? 1 : 0;
  return wins >= kRoundsToWin && median(challenger_us) <= kClearRatio * median(default_us);
}

Result search(const std::vector<EngineSearchSpace>& families, const Runner& runner, int64_t deadline_ns) {
  return Search(families, runner, deadline_ns).run();
}

}  // namespace aortc::tune
