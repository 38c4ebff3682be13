#include "calibration/feedback/rejection.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/spdlog.h>

#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "calibration/feedback/closed_stream.hpp"
#include "calibration/feedback/multisine.hpp"
#include "cli/flag_checks.hpp"
#include "cli/progress.hpp"
#include "client/lease.hpp"

namespace aortc::calibration::feedback {
namespace {

std::vector<std::string> probe_topics(const Probe& probe) {
  std::vector<std::string> topics;
  topics.reserve(probe.mirrors.size() + 1);
  for (const MirrorParameters& mirror : probe.mirrors) topics.push_back("commands." + mirror.name);
  if (probe.mode) topics.emplace_back("modes.applied");
  return topics;
}

std::vector<float> joined_commands(const Probe& probe, const Sample& sample) {
  std::vector<float> commands;
  for (size_t at = 0; at < probe.mirrors.size(); ++at)
    commands.insert(commands.end(), sample.arrays[at].values.begin(), sample.arrays[at].values.end());
  if (commands.size() != probe.shape.size() ||
      (probe.mode && sample.arrays.back().values.size() != probe.outputs))
    throw std::runtime_error("the loop changed shape during the measurement");
  return commands;
}

std::vector<float> mean_commands(SampleStream& stream, const Probe& probe) {
  constexpr int kFrames = 64;
  std::vector<double> sums(probe.shape.size());
  for (int frame = 0; frame < kFrames; ++frame) {
    const auto commands = joined_commands(probe, next_closed(stream));
    for (size_t at = 0; at < sums.size(); ++at) sums[at] += commands[at];
  }
  for (double& sum : sums) sum /= kFrames;
  return {sums.begin(), sums.end()};
}

double choose_amplitude(double wanted, double room, double stroke) {
  // The loop amplifies some tones, and needs room of its own.
  constexpr double kShareOfRoom = 0.5;
  constexpr double kDefaultShareOfStroke = 0.025;
  const double most = kShareOfRoom * room;
  if (most == 0) throw std::runtime_error("an actuator stays at a limit, which leaves no room for the probe");
  if (wanted > most)
    throw InputError(
        "--amplitude", "",
        fmt::format("found {:g}, expected at most {:.3g}, half of what the mirror's limits leave", wanted,
                    most));
  return wanted > 0 ? wanted : std::min(most, kDefaultShareOfStroke * stroke);
}

Values disturbance_values(const Probe& probe, const Multisine& multisine, double amplitude) {
  Values values;
  for (const MirrorParameters& mirror : probe.mirrors) {
    const auto shape = mirror.part_of(probe.shape);
    if (std::ranges::all_of(shape, [](float value) { return value == 0; })) continue;
    std::vector<float> rows;
    rows.reserve(multisine.values.size() * shape.size());
    for (const double level : multisine.values) {
      for (const float value : shape) rows.push_back(static_cast<float>(amplitude * level * value));
    }
    const std::string section = "mirrors." + mirror.name + ".disturbance.";
    values[section + "sequence"] = Array::from({multisine.values.size(), shape.size()}, std::move(rows));
    values[section + "gain"] = 1.0;
    values[section + "repeat"] = true;
  }
  return values;
}

// What is left of the probe in one frame's commands, as a fraction of its amplitude. With a basis this uses
// the daemon's modal coefficients, which separate the modes even if they are not orthogonal.
double level_left(const Probe& probe, const Multisine& multisine, double amplitude, const Sample& sample,
                  std::span<const float> commands) {
  if (!probe.mode) return probe.share_of(commands) / amplitude;
  return multisine.values[sample.header.frame % multisine.values.size()] +
         sample.arrays.back().values[*probe.mode] * probe.mode_peak / amplitude;
}

}  // namespace

void ProbePlan::check() const {
  constexpr int64_t kShortestPeriod = 64, kLongestPeriod = 8192, kMostFrames = 10'000'000;
  if (period_frames < kShortestPeriod || period_frames > kLongestPeriod ||
      !std::has_single_bit(static_cast<uint64_t>(period_frames)))
    throw InputError("--period", "",
                     fmt::format("found {}, expected a power of two from {} to {}", period_frames,
                                 kShortestPeriod, kLongestPeriod));
  check_count("--frames", frames, period_frames * int64_t{ToneFit::kFoldedPeriods}, kMostFrames);
  if (!(amplitude >= 0 && std::isfinite(amplitude)))
    throw InputError("--amplitude", "", fmt::format("found {:g}, expected a number above 0", amplitude));
}

MeasuredRejection measure_rejection(const LiveLoop& loop, const Probe& probe, const ProbePlan& plan) {
  constexpr size_t kMostValues = size_t{1} << 24;  // each renewal of the lease sends them again
  const auto period = static_cast<size_t>(plan.period_frames);
  const auto wanted = static_cast<size_t>(plan.frames);
  if (period * probe.shape.size() > kMostValues)
    throw InputError("--period", "",
                     fmt::format("found {}, expected at most {} for {} actuators", period,
                                 std::bit_floor(kMostValues / probe.shape.size()), probe.shape.size()));
  const Multisine multisine(period, configured_law(loop.settings(), probe.output, probe.outputs));
  SampleStream stream(loop, probe_topics(probe));
  const double room = probe.room(mean_commands(stream, probe), multisine.largest_step());
  MeasuredRejection measured;
  measured.amplitude = choose_amplitude(plan.amplitude, room, probe.stroke());

  const Lease lease(loop, disturbance_values(probe, multisine, measured.amplitude));
  const uint64_t generation = lease.generation();
  Progress progress("rejection", period + wanted);
  Sample before;
  for (size_t settling = 0; settling < period; ++settling, progress.advance())
    before = next_closed(stream, generation);

  ToneFit fit(multisine);
  for (size_t used = 0, received = 0; used < wanted; check_yield(used, ++received, wanted)) {
    if (received % period == 0) lease.check();
    Sample sample = next_closed(stream, generation);
    const auto commands = joined_commands(probe, sample);
    if (fit.add(sample.header.frame, level_left(probe, multisine, measured.amplitude, sample, commands))) {
      ++used;
      progress.advance();
      if (probe.is_limited(commands, joined_commands(probe, before))) ++measured.limited_frames;
    } else if (sample.header.frame > before.header.frame) {
      measured.missed_frames += sample.header.frame - before.header.frame - 1;
    }
    before = std::move(sample);
  }
  lease.check();
  require_closed(loop);
  if (measured.limited_frames > 0)
    spdlog::warn("the mirror's limits acted in {} of {} frames, which distorts the curve",
                 measured.limited_frames, wanted);
  measured.curve = fit.ratios();
  return measured;
}

}  // namespace aortc::calibration::feedback
