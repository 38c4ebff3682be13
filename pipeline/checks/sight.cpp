#include "pipeline/checks/sight.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <utility>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr int64_t kMeanFluxNs = 2 * kSecondNs;
// The share of a large move that a sensor must notice. A camera without noise gives the same pixels while the
// mirror moves by less.
constexpr float kVisibleShare = 0.01F;

uint64_t hash_of(std::span<const float> values) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

bool has_moved_since_mark(const Parameters& parameters, const Corrector& corrector) {
  return std::ranges::any_of(parameters.mirrors, [&](const MirrorParameters& mirror) {
    const auto held = mirror.part_of(corrector.held());
    const auto marked = mirror.part_of(corrector.marked());
    for (size_t at = 0; at < held.size(); ++at) {
      if (std::abs(held[at] - marked[at]) > kVisibleShare * mirror.large_move[at]) return true;
    }
    return false;
  });
}

}  // namespace

SightCheck::Verdict SightCheck::judge(const Parameters& parameters, const EngineBuffers& buffers,
                                      SensorSet sampled, const Corrector& corrector, bool closed) noexcept {
  const SafetyParameters& safety = parameters.safety;
  const auto mean_frames =
      static_cast<double>(std::max<int64_t>(kMeanFluxNs / std::max<int64_t>(parameters.period_ns, 1), 8));
  Verdict verdict;
  bool mark_in_use = false;
  size_t first_slope = 0;
  size_t first_flux = 0;
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    Sensor& sensor = sensors_[at];
    const auto slopes = buffers.slopes.subspan(first_slope, parameters.sensors[at].reference.size());
    const auto flux = buffers.flux.subspan(first_flux, parameters.sensors[at].fluxes());
    first_slope += slopes.size();
    first_flux += flux.size();
    if (!safety.frozen_frames) sensor.repeats = 0;
    if (!safety.min_flux_ratio) sensor.dim = false;
    if (sampled[at] && safety.min_flux_ratio)
      sensor.follow_flux(flux, *safety.min_flux_ratio, mean_frames, closed);
    // Among several sensors, one that gives only zeros moves no mirror, so it does not count as frozen.
    if (sampled[at] && safety.frozen_frames) sensor.follow_slopes(slopes, parameters.sensors.size() == 1);
    const bool first_repeat = sampled[at] && sensor.repeats == 1;
    verdict.first_repeat |= first_repeat;
    mark_in_use |= sensor.repeats > 0 && !first_repeat;
    const bool long_repeated =
        safety.frozen_frames && static_cast<double>(sensor.repeats) >= *safety.frozen_frames;
    sensor.frozen = long_repeated && (sensor.frozen || has_moved_since_mark(parameters, corrector));
    verdict.frozen |= sensor.frozen;
    verdict.dim |= sensor.dim;
  }
  verdict.first_repeat = verdict.first_repeat && !mark_in_use;
  return verdict;
}

void SightCheck::forget_slopes() noexcept {
  for (Sensor& sensor : sensors_) {
    sensor.sample_hash = 0;
    sensor.repeats = 0;
  }
}

void SightCheck::forget_flux() noexcept {
  for (Sensor& sensor : sensors_) {
    sensor.flux_frames = 0;
    sensor.dim = false;
  }
}

// Live slopes nearly always differ within a few samples, which spares hashing them all.
void SightCheck::Sensor::follow_slopes(std::span<const float> slopes, bool zeros_count) noexcept {
  std::array<float, 64> samples{};
  const size_t stride = (slopes.size() + samples.size() - 1) / samples.size();
  for (size_t at = 0; at * stride < slopes.size(); ++at) samples[at] = slopes[at * stride];
  const uint64_t hash = hash_of(samples);
  if (std::exchange(sample_hash, hash) != hash ||
      (!zeros_count && std::ranges::all_of(slopes, [](float slope) { return slope == 0; }))) {
    repeats = 0;
    return;
  }
  const uint64_t whole = hash_of(slopes);
  const bool same = std::exchange(whole_hash, whole) == whole;
  repeats = same || repeats == 0 ? repeats + 1 : 0;
}

void SightCheck::Sensor::follow_flux(std::span<const float> flux, double least_ratio, double mean_frames,
                                     bool closed) noexcept {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t at = 0; at < flux.size(); ++at) sum += flux[at];
  if (!std::isfinite(sum)) return;
  dim = flux_frames > 0 && mean_flux > 0 && sum < least_ratio * mean_flux;
  if (dim || !closed) return;
  flux_frames = std::min(flux_frames + 1, mean_frames);
  // A flash must not lift the mean so far that the usual light counts as dim.
  const double counted = flux_frames > 1 && mean_flux > 0 ? std::min<double>(sum, 2 * mean_flux) : sum;
  mean_flux += (counted - mean_flux) / flux_frames;
}

}  // namespace aortc
