// `aortc calibrate gains`: finds each mode's best integrator gain by replaying closed-loop telemetry.
#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/error.hpp"
#include "calibration/common/step.hpp"
#include "calibration/feedback/closed_stream.hpp"
#include "calibration/feedback/rejection.hpp"
#include "calibration/feedback/replay.hpp"
#include "cli/flag_checks.hpp"
#include "cli/progress.hpp"
#include "pipeline/control/integrator.hpp"

namespace aortc::calibration::feedback {
namespace {

constexpr int64_t kFewestGainFrames = 256;
constexpr int64_t kMostRecordedValues = int64_t{1} << 26;

struct GainsArguments {
  void check() const;

  LiveLoopArguments link;
  OutputArguments output{"gains.fits"};
  int64_t frames = 8192;
  double delay_frames = 0;
  double optical_gain = 0;  // 0 for none given
  double gain_margin_db = 6;
  double phase_margin_deg = 35;
};

void GainsArguments::check() const {
  check_count("--frames", frames, kFewestGainFrames, kMostRecordedValues);
  check_delay_flag(delay_frames);
  if (optical_gain != 0) check_range("--optical-gain", optical_gain, 0.05, 5);
  check_range("--gain-margin", gain_margin_db, 1, 20);
  check_range("--phase-margin", phase_margin_deg, 5, 80);
  output.check(link, {}, "controller.gain");
}

// Throws InputError unless the loop is a modal integrator.
std::vector<float> present_gains(const Settings& settings) {
  const size_t modes = count_modes(settings);
  if (modes == 0)
    throw InputError("", "reconstructor.modes_to_commands",
                     "found none in the daemon, expected a basis whose modes to find gains for");
  if (const ControlLaw& law = configured_control_law(settings); &law != &kIntegratorLaw)
    throw InputError("", "controller.type",
                     fmt::format("found {} in the daemon, expected {}", law.name, kIntegratorLaw.name));
  auto gains = settings.vector("controller.gain", modes, "mode");
  if (const auto [least, most] = std::ranges::minmax(gains); least < 0 || most == 0)
    throw InputError(
        "", "controller.gain",
        fmt::format("found {:g} to {:g} in the daemon, expected none below 0 and some above", least, most));
  return gains;
}

Plant probed_plant(const LiveLoop& loop) {
  constexpr double kLargestErrorFrames = 0.3;
  constexpr size_t kFramesPerLimited = 10;
  const Probe probe(loop.settings(), std::nullopt, "");
  const auto law = configured_law(loop.settings(), probe.output, probe.outputs);
  if (!law) throw std::logic_error("an integrator has a law for each mode");
  const ProbePlan plan{.period_frames = 128, .frames = 4096};
  const MeasuredRejection measured = measure_rejection(loop, probe, plan);
  if (measured.limited_frames * kFramesPerLimited > static_cast<size_t>(plan.frames))
    throw std::runtime_error("the mirror's limits acted too often to measure the delay: give --delay");
  const PlantFit fit = fit_plant(measured.curve, *law, 0);
  if (fit.delay_error_frames > kLargestErrorFrames)
    throw std::runtime_error(
        fmt::format("the probe gave a delay of {:.2f} +- {:.2f} frames, which is too uncertain: give --delay",
                    fit.plant.delay_frames, fit.delay_error_frames));
  return fit.plant;
}

struct FoundPlant {
  Plant plant;
  std::string delay_source;
};

FoundPlant find_plant(const LiveLoop& loop, const GainsArguments& arguments) {
  FoundPlant found{{.delay_frames = arguments.delay_frames}, "given"};
  if (arguments.delay_frames == 0) {
    const auto assumed = pseudo_open_loop_delay(loop.settings());
    found = assumed ? FoundPlant{{.delay_frames = *assumed}, "configured"}
                    : FoundPlant{probed_plant(loop), "measured"};
  }
  // A measured optical gain below 1 is ignored: it holds for the probed mode only, and does not make higher
  // gains safe on the others.
  found.plant.optical_gain =
      arguments.optical_gain > 0 ? arguments.optical_gain : std::max(found.plant.optical_gain, 1.0);
  return found;
}

// Variances are summed over the modes that are controlled.
struct Optimum {
  std::vector<float> gains;
  double variance = 0, present_variance = 0;
  double single_gain = 0, single_variance = 0;
  size_t capped_modes = 0;
};

Optimum optimise(const Recording& recording, IntegratorLoop loop, std::span<const float> leaks,
                 std::span<const float> present, double highest_gain) {
  // The last trial is the present gain. The others rise evenly in the logarithm.
  constexpr Eigen::Index kCandidates = Trials::SizeAtCompileTime - 1;
  constexpr double kGainSpan = 100;
  Trials gains, totals = Trials::Zero();
  for (Eigen::Index at = 0; at < kCandidates; ++at)
    gains[at] = highest_gain * std::pow(kGainSpan, static_cast<double>(at) / (kCandidates - 1) - 1);

  Optimum optimum;
  optimum.gains.resize(recording.modes);
  Progress progress("gains", recording.modes);
  Eigen::Index best = 0;
  for (size_t mode = 0; mode < recording.modes; ++mode, progress.advance()) {
    if (present[mode] == 0) continue;  // switched off on purpose
    loop.leak = leaks[mode];
    gains[kCandidates] = present[mode];
    const Trials variances = replayed_variances(recording, mode, loop, gains);
    if (!variances.head<kCandidates>().allFinite())
      throw std::runtime_error(fmt::format("mode {} has values that are not finite", mode));
    optimum.variance += variances.head<kCandidates>().minCoeff(&best);
    optimum.gains[mode] = static_cast<float>(gains[best]);
    if (best == kCandidates - 1) ++optimum.capped_modes;
    totals += variances;
  }
  if (optimum.variance == 0) throw std::runtime_error("the modes have no signal to find gains from");
  optimum.present_variance = totals[kCandidates];
  optimum.single_variance = totals.head<kCandidates>().minCoeff(&best);
  optimum.single_gain = gains[best];
  return optimum;
}

FitsCards gains_cards(const GainsArguments& arguments, const FoundPlant& found, double highest_gain,
                      const Recording& recording, const Optimum& optimum) {
  return {{"FRAMES", arguments.frames, "that were used"},
          {"MISSED", static_cast<int64_t>(recording.missed_frames), "frames"},
          {"DELAY", found.plant.delay_frames, "frames, as " + found.delay_source},
          {"OPTGAIN", found.plant.optical_gain, "the optical gain that was assumed"},
          {"GMARGIN", arguments.gain_margin_db, "the least gain margin, dB"},
          {"PMARGIN", arguments.phase_margin_deg, "the least phase margin, degrees"},
          {"MAXGAIN", highest_gain, "that keeps these margins"},
          {"ONEGAIN", optimum.single_gain, "the best single gain"},
          {"VARNOW", optimum.present_variance, "sensed variance with the gains before"},
          {"VARONE", optimum.single_variance, "with the best single gain"},
          {"VARBEST", optimum.variance, "with these gains"}};
}

int run_gains(const GainsArguments& arguments) {
  arguments.check();
  const LiveLoop loop(arguments.link);
  const std::vector<float> present = present_gains(loop.settings());
  const size_t modes = present.size();
  check_count("--frames", arguments.frames, kFewestGainFrames,
              kMostRecordedValues / static_cast<int64_t>(modes));
  require_closed(loop);

  const FoundPlant found = find_plant(loop, arguments);
  const auto leaks = loop.settings().vector("controller.leak", modes, "mode");
  // A leak only widens the margins, so the smallest leak is the worst case.
  const IntegratorLoop model{found.plant, std::ranges::min(leaks), pseudo_open_loop_delay(loop.settings())};
  const double highest_gain = highest_safe_gain(model, arguments.gain_margin_db, arguments.phase_margin_deg);
  if (highest_gain == 0)
    throw InputError("--gain-margin and --phase-margin", "",
                     "found no gain that keeps both, expected smaller margins");
  const Recording recording = record_modes(loop, modes, static_cast<size_t>(arguments.frames));
  const Optimum optimum = optimise(recording, model, leaks, present, highest_gain);

  const Array gains = Array::from({modes}, optimum.gains);
  write_fits(arguments.output.out, gains,
             provenance("gains", gains_cards(arguments, found, highest_gain, recording, optimum)));
  if (arguments.output.apply) loop.set({{"controller.gain", gains}});
  fmt::print(
      "{}: {} gains from {:.3f} to {:.3f}, {} held at {:.3f} by the margins; sensed variance {:.4g}, against "
      "{:.4g} before and {:.4g} at the best single gain of {:.3f}; delay {:.2f} frames as {}{}\n",
      printable(arguments.output.out), modes, std::ranges::min(optimum.gains),
      std::ranges::max(optimum.gains), optimum.capped_modes, highest_gain, optimum.variance,
      optimum.present_variance, optimum.single_variance, optimum.single_gain, found.plant.delay_frames,
      found.delay_source, arguments.output.apply ? "; applied" : "");
  return 0;
}

}  // namespace
}  // namespace aortc::calibration::feedback

namespace aortc::calibration {

void declare_gains(Command& command) {
  const auto arguments = std::make_shared<feedback::GainsArguments>();
  declare_live_loop(command, arguments->link);
  arguments->output.declare(command, "controller.gain");
  command.option("--frames", arguments->frames, "The frames to record");
  command.option("--delay FRAMES", arguments->delay_frames,
                 "The delay in frames; default: that of pseudo-open loop, or else measured with a probe");
  command.option("--optical-gain", arguments->optical_gain,
                 "How much of a mode the sensor reports; default: 1, or more if the probe finds more");
  command.option("--gain-margin DB", arguments->gain_margin_db, "The least gain margin, in dB");
  command.option("--phase-margin DEGREES", arguments->phase_margin_deg, "The least phase margin, in degrees");
  command.action([arguments] { return feedback::run_gains(*arguments); });
}

}  // namespace aortc::calibration
