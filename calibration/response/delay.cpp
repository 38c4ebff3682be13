// `aortc calibrate delay`: steps a mirror to measure the frames from a command to the slopes that show it.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "calibration/common/step.hpp"
#include "calibration/response/step_response.hpp"
#include "cli/flag_checks.hpp"

namespace aortc::calibration {
namespace {

using namespace response;

struct DelayArguments {
  LiveLoopArguments link;
  OutputArguments output{"step-response.fits"};
  std::string mirror;
  AmplitudeArgument amplitude;
  FlatMirrorArgument flat;
  StepPlan plan;
};

// Async sensors are left out, because their delay is not the loop's.
std::vector<std::string> slopes_in_step(const Settings& settings) {
  std::vector<std::string> topics;
  for (const std::string& sensor : settings.names("sensors")) {
    if (!is_async(settings, sensor)) topics.push_back("slopes." + sensor);
  }
  return topics;
}

void apply_delay(const LiveLoop& loop, double delay_frames) {
  const std::string key = "controller.pseudo_open_loop.delay_frames";
  if (!loop.settings().has(key)) {
    fmt::print("Nothing was set: only pseudo-open-loop control takes a delay, and it is not in use\n");
    return;
  }
  const double applied = std::max(delay_frames, 1.0);  // noise can take the shortest delay under 1
  loop.set({{key, applied}});
  fmt::print("Set {} to {:.2f}\n", key, applied);
}

int measure_delay(const DelayArguments& arguments) {
  arguments.amplitude.check();
  check_count("--longest", arguments.plan.longest_frames, 4, 200);
  check_count("--steps", arguments.plan.most_steps, 8, 2000);
  arguments.output.check(arguments.link);
  const LiveLoop loop(arguments.link);
  const std::string name = loop.one_of("mirrors", arguments.mirror, "--mirror");
  const StepResponse response = [&] {
    PokeDriver driver(loop, slopes_in_step(loop.settings()), arguments.flat);
    const auto& mirror = *std::ranges::find(driver.mirrors(), name, &MirrorParameters::name);
    return measure_step_response(driver, PokeHeadroom(driver, arguments.amplitude), mirror, arguments.plan);
  }();

  write_fits(arguments.output.out,
             Array::from({response.shown.size()}, {response.shown.begin(), response.shown.end()}),
             provenance("delay", {{"MIRROR", name, "that was stepped"},
                                  {"DELAY", response.delay_frames, "frames from a command to its slopes"},
                                  {"DELAYERR", response.error_frames, "its standard error"},
                                  {"SETTLE", response.settling_frames, "frames until a step shows whole"},
                                  {"AMPLITUD", double{response.amplitude}, "half a step, in command units"},
                                  {"STEPS", response.steps, "averaged"}}));
  fmt::print("{}: delay {:.2f} +- {:.2f} frames, settled after {}, from {} steps of {} between +-{:.3g}\n",
             printable(arguments.output.out), response.delay_frames, response.error_frames,
             response.settling_frames, response.steps, name, response.amplitude);
  if (arguments.output.apply) apply_delay(loop, response.delay_frames);
  return 0;
}

}  // namespace

void declare_delay(Command& command) {
  auto arguments = std::make_shared<DelayArguments>();
  declare_live_loop(command, arguments->link);
  arguments->output.declare(command, "the delay of pseudo-open-loop control");
  command.option("--mirror", arguments->mirror, "The mirror to step, where there are several");
  arguments->amplitude.declare(command);
  arguments->flat.declare(command);
  command.option("--steps", arguments->plan.most_steps, "The most steps to average");
  command.option("--longest", arguments->plan.longest_frames, "The most frames that a step may take to show");
  command.action([arguments] { return measure_delay(*arguments); });
}

}  // namespace aortc::calibration
