#include "bench/qualify/miss_rate.hpp"

#include <cmath>

namespace aortc::qualify {
namespace {

// The binomial distribution function. `rate` must exceed misses / frames, so that the terms shrink as the sum
// runs down from `misses` and it can stop early.
double chance_of_at_most(double misses, double frames, double rate) {
  double term =
      std::exp(std::lgamma(frames + 1) - std::lgamma(misses + 1) - std::lgamma(frames - misses + 1) +
               misses * std::log(rate) + (frames - misses) * std::log1p(-rate));
  double sum = term;
  for (auto left = static_cast<uint64_t>(misses); left > 0 && term > 1e-17 * sum; --left) {
    const auto count = static_cast<double>(left);
    term *= count / (frames - count + 1) * (1 - rate) / rate;
    sum += term;
  }
  return sum;
}

}  // namespace

double excluded_miss_rate(uint64_t misses, uint64_t frames) {
  if (misses >= frames) return 1;
  double low = static_cast<double>(misses) / static_cast<double>(frames), high = 1;
  for (int halving = 0; halving < 50; ++halving) {
    const double rate = (low + high) / 2;
    (chance_of_at_most(static_cast<double>(misses), static_cast<double>(frames), rate) > 1 - kConfidence
         ? low
         : high) = rate;
  }
  return high;
}

}  // namespace aortc::qualify
