#include "telemetry/rate_meter.hpp"

#include <algorithm>
#include <cmath>

#include "base/clock.hpp"

namespace aortc {
namespace {

// A tenth changes the delay in frames, and so the loop's margins, noticeably. Cameras keep their rate far
// better.
constexpr double kRateTolerance = 0.1;
// In a window this long, neither one frame more or less nor a stall of 100 ms comes near the tolerance.
constexpr double kShortestRateWindowS = 2, kFewestRateWindowFrames = 40;
constexpr int64_t kRateSamplesPerWindow = 20;

}  // namespace

void RateMeter::sample(uint64_t frames, double nominal_hz, int64_t now_ns) {
  if (nominal_hz != nominal_hz_) *this = {};
  nominal_hz_ = nominal_hz;
  if (frames == 0 || nominal_hz <= 0) return;
  const int64_t window_ns =
      seconds_to_ns(std::max(kShortestRateWindowS, kFewestRateWindowFrames / nominal_hz));
  if (!samples_.empty() && now_ns - samples_.back().time_ns < window_ns / kRateSamplesPerWindow) return;
  samples_.push_back({now_ns, frames});
  while (samples_.size() > 1 && now_ns - samples_[1].time_ns >= window_ns) samples_.pop_front();
  const Sample& first = samples_.front();
  if (const int64_t elapsed_ns = now_ns - first.time_ns; elapsed_ns >= window_ns)
    rate_hz_ = static_cast<double>(frames - first.frames) * kSecondNs / static_cast<double>(elapsed_ns);
}

bool RateMeter::is_off_nominal() const {
  return rate_hz_ && std::abs(*rate_hz_ - nominal_hz_) > kRateTolerance * nominal_hz_;
}

}  // namespace aortc
