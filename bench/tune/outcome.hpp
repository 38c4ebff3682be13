// The result of one timed run of one tuning candidate.
#pragma once

#include <cstdint>
#include <string>

namespace aortc::tune {

struct Outcome {
  enum class Verdict { right, wrong, failed };

  bool right() const { return verdict == Verdict::right; }

  Verdict verdict = Verdict::right;
  std::string text;  // the engine's name and description, or else what went wrong
  double p50_us = 0, p99_us = 0;
  uint64_t frames = 0;  // that were timed
};

}  // namespace aortc::tune
