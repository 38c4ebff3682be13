// The results of `aortc qualify` under each condition, and the rule for a pass.
#pragma once

#include "bench/dry_loop.hpp"
#include "bench/figures.hpp"
#include "bench/machine.hpp"
#include "bench/qualify/miss_rate.hpp"

namespace aortc::qualify {

inline constexpr double kMostFrames = 5e7;  // in a run; each takes about 60 bytes of timings
inline constexpr double kMostSeconds = 86400;

// One condition under which the loop ran.
struct Finding {
  std::string name, meaning;
  bool required;  // for a pass
  bench::DryRun run;
  bench::InputTrace all;  // its inputs together
  bench::Figures figures;
  double share_of_time;  // of the whole run

  double excluded_rate() const { return excluded_miss_rate(figures.misses, figures.scheduled.count); }
};

struct Findings {
  std::string name, file, engine;
  double rate_hz;
  Realtime realtime;
  size_t threads;
  bool is_on_cpu, is_float16;
  bench::Machine machine;
  double allowed_miss_rate;
  std::vector<Finding> conditions;     // the quiet node first
  std::optional<std::string> trouble;  // the error that ended the run early

  // With an allowed miss rate, the upper confidence limit must lie within it, which takes enough frames.
  // Without one, no frame may miss.
  bool meets_deadline(const Finding& finding) const {
    return allowed_miss_rate > 0 ? finding.excluded_rate() <= allowed_miss_rate : finding.figures.misses == 0;
  }
  bool misses_too_often(const Finding& finding) const {
    return static_cast<double>(finding.figures.misses) >
           allowed_miss_rate * static_cast<double>(finding.figures.scheduled.count);
  }
  std::string_view judgement(const Finding& finding) const {
    return meets_deadline(finding) ? "met" : misses_too_often(finding) ? "missed" : "too few frames";
  }
  // Counts the frames whose slopes differed from those that the same input gave before.
  uint64_t unrepeated() const {
    uint64_t frames = 0;
    for (const Finding& finding : conditions) frames += finding.all.other_slopes;
    return frames;
  }
  bool passed() const {
    return !trouble && unrepeated() == 0 && std::ranges::all_of(conditions, [&](const Finding& finding) {
      return !finding.required || meets_deadline(finding);
    });
  }
};

}  // namespace aortc::qualify
