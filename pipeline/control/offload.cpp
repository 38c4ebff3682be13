#include "pipeline/control/offload.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.hpp"
#include "config/settings.hpp"
#include "pipeline/control/row_count.hpp"

namespace aortc {
namespace {

size_t mirror_named(const Settings& settings, const std::string& key) {
  const auto names = settings.names("mirrors");
  const auto found = std::ranges::find(names, settings.text(key));
  if (found == names.end()) {
    settings.fail(key, fmt::format("found {}, expected the name of a mirror: {}", excerpt(settings.text(key)),
                                   fmt::join(names, ", ")));
  }
  return static_cast<size_t>(found - names.begin());
}

// The earlier offloads form no cycle, so any cycle must pass through the new one.
bool closes_a_cycle(const OffloadParameters& offload, std::span<const OffloadParameters> earlier) {
  MirrorSet reached;
  reached.set(offload.to.value());
  for (size_t round = 0; round < earlier.size(); ++round) {
    for (const auto& other : earlier) {
      if (other.to && reached[other.from]) reached.set(*other.to);
    }
  }
  return reached[offload.from];
}

void add_offload_limits(const Settings& settings, const std::string& key, OffloadParameters& offload) {
  const size_t outputs = offload.matrix.shape[0];
  const auto limit = [&](const std::string& name, float otherwise) {
    return settings.has(key + name) ? settings.vector(key + name, outputs, "output")
                                    : std::vector(outputs, otherwise);
  };
  offload.min = limit(".min", -FLT_MAX);
  offload.max = limit(".max", FLT_MAX);
  offload.most_move = offload.least_move = limit(".step", FLT_MAX);
  for (size_t at = 0; at < outputs; ++at) {
    if (offload.min[at] > 0 || offload.max[at] < 0) {
      settings.fail(
          key,
          fmt::format(
              "found min {} and max {} at output {}, expected them to include 0, where an offload starts",
              offload.min[at], offload.max[at], at));
    }
    offload.least_move[at] *= -1;
    if (!offload.increments) continue;
    offload.least_move[at] = std::max(offload.least_move[at], std::exchange(offload.min[at], -FLT_MAX));
    offload.most_move[at] = std::min(offload.most_move[at], std::exchange(offload.max[at], FLT_MAX));
  }
}

}  // namespace

OffloadParameters compile_offload(const Settings& settings, const std::string& name,
                                  const SharedList<MirrorParameters>& mirrors,
                                  std::span<const OffloadParameters> earlier) {
  const std::string key = "offloads." + name;
  if (!settings.has("rate_hz"))
    settings.fail(key + ".interval_s", "found no rate_hz, expected it to count the interval in frames");
  OffloadParameters offload{
      .name = name,
      .from = mirror_named(settings, key + ".from"),
      .gain = static_cast<float>(settings.number(key + ".gain")),
      .interval_frames = std::max<int64_t>(
          1, std::llround(settings.number(key + ".interval_s") * settings.number("rate_hz"))),
      .increments = settings.text(key + ".output") == "increment"};
  if (settings.keys_below(key + ".to").empty()) offload.to = mirror_named(settings, key + ".to");
  if (offload.to && closes_a_cycle(offload, earlier)) {
    settings.fail(key + ".to",
                  fmt::format("found a mirror that leads back to {}.from, expected no circle", key));
  }

  const size_t columns = mirrors[offload.from].actuators;
  const size_t rows = offload.to ? mirrors[*offload.to].actuators
                                 : row_count(settings, key + ".matrix", columns, kMaxActuators, "outputs",
                                             "actuators of `from`");
  offload.matrix = settings.matrix(key + ".matrix", rows, columns, "(outputs, actuators of `from`)");
  add_offload_limits(settings, key + ".limits", offload);
  // The mirror's own stroke keeps the sum from winding up.
  for (size_t at = 0; offload.to && at < offload.outputs(); ++at) {
    const MirrorParameters& to = mirrors[*offload.to];
    offload.min[at] = std::max(offload.min[at], to.min[at] - to.offset[at]);
    offload.max[at] = std::min(offload.max[at], to.max[at] - to.offset[at]);
  }
  return offload;
}

Offload::Offload(const OffloadParameters& parameters)
    : accumulated_(parameters.matrix.shape[1]),
      move_(parameters.outputs()),
      proposed_(move_),
      sum_(move_),
      glided_(move_) {}

bool Offload::take(const OffloadParameters& parameters, std::span<const float> correction,
                   std::span<const float> offloaded) noexcept {
  for (size_t at = 0; at < accumulated_.size(); ++at)
    accumulated_[at] += double{correction[at]} + offloaded[at];
  if (++frames_ < parameters.interval_frames) return false;
  propose(parameters);
  restart_mean();
  return true;
}

void Offload::propose(const OffloadParameters& parameters) noexcept {
  const float* element = parameters.matrix.values.data();
  for (size_t at = 0; at < sum_.size(); ++at) {
    double product = 0;
    for (const double total : accumulated_) product += *element++ * total;
    const double wanted =
        std::isfinite(product) ? parameters.gain * product / static_cast<double>(frames_) : 0;
    // Limits that were narrowed under the sum are reached in steps, not by a jump.
    const double within =
        std::clamp<double>(sum_[at] + wanted, parameters.min[at], parameters.max[at]) - sum_[at];
    const double move = std::clamp<double>(parameters.increments && !parameters.to ? wanted : within,
                                           parameters.least_move[at], parameters.most_move[at]);
    const Rounding back = move > 0 ? Rounding::down : Rounding::up;
    move_[at] = to_float32(move, back);
    proposed_[at] = to_float32(std::clamp<double>(sum_[at] + move, -FLT_MAX, FLT_MAX), back);
  }
}

void Offload::glide(const OffloadParameters& parameters) noexcept {
  const auto frames_left = static_cast<double>(std::max<int64_t>(1, parameters.interval_frames - frames_));
  for (size_t at = 0; at < sum_.size(); ++at)
    glided_[at] = static_cast<float>(glided_[at] + (double{sum_[at]} - glided_[at]) / frames_left);
}

void Offload::restart_mean() noexcept {
  std::ranges::fill(accumulated_, 0.0);
  frames_ = 0;
}

void Offload::visit_state(StateVisitor& state) {
  state.values("accumulated", std::span(accumulated_));
  state.number("frames", frames_, 0x1p53);
  state.values("sum", std::span(sum_));
  state.values("glided", std::span(glided_));
}

void Offload::reset() noexcept {
  restart_mean();
  std::ranges::fill(sum_, 0.0F);
  std::ranges::fill(glided_, 0.0F);
}

}  // namespace aortc
