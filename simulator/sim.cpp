// `aortc sim`: acts as the cameras and mirrors of a daemon, behind a simulated telescope and atmosphere.
#include "base/clock.hpp"
#include "base/error.hpp"
#include "cli/flag_checks.hpp"
#include "cli/stop_signals.hpp"
#include "pipeline/parameters/load_configuration.hpp"
#include "simulator/arguments.hpp"
#include "simulator/calibrate.hpp"
#include "simulator/observation.hpp"

namespace aortc {
namespace {

struct SimArguments {
  ConfigArguments config;
  sim::Conditions conditions;
  double seconds = 0;
  int64_t frames = 0;
  bool calibrate = false;
  int64_t modes = 0;
};

int simulate(const SimArguments& arguments) {
  sim::check_conditions(arguments.conditions);
  check_range("--seconds", arguments.seconds, 0, sim::kLongestRunS);
  check_count("--frames", arguments.frames, 0, 1'000'000'000'000'000);
  check_count("--modes", arguments.modes, 0, kMaxModes);
  if (arguments.calibrate) {
    sim::calibrate(arguments.config, arguments.conditions, arguments.modes);
    return 0;
  }
  if (arguments.modes > 0) throw InputError("--modes", "", "found it alone, expected it with --calibrate");

  const Settings settings = load_configuration(arguments.config);
  const Parameters parameters = sim::compile_for_simulation(settings);
  sim::Telescope telescope(settings, parameters, arguments.conditions);

  StopSignals stop;
  sim::DaemonLink link(settings, parameters);
  sim::say(sim::describe(parameters, arguments.conditions));
  const int64_t end_ns = arguments.seconds > 0 ? steady_ns() + seconds_to_ns(arguments.seconds) : INT64_MAX;
  const int64_t most_frames = arguments.frames > 0 ? arguments.frames : INT64_MAX;
  sim::Observation observation(telescope, link, parameters.period_ns);
  observation.run(
      [&] { return !stop.arrived() && steady_ns() < end_ns && observation.total().frames < most_frames; });

  if (observation.total().frames > 0) {
    observation.print_strehl(arguments.conditions.wavelength_um);
  } else if (!stop.arrived()) {
    throw std::runtime_error("no daemon took a frame in the time given");
  }
  return 0;
}

}  // namespace

void declare_sim(Command& command) {
  auto arguments = std::make_shared<SimArguments>();
  declare_config(command, arguments->config, "The configuration of the daemon to play camera and mirror for");
  command.option("--seconds", arguments->seconds, "Stop after this long; 0 for no limit");
  command.option("--frames", arguments->frames, "Stop after this many frames; 0 for no limit");
  command.flag("--calibrate", arguments->calibrate,
               "Only write the simulated instrument's matrices, into NAME.sim beside NAME.yaml");
  command.option("--modes", arguments->modes, "With --calibrate, how many modes to control; 0 for all");
  sim::declare_conditions(command, arguments->conditions);
  command.action([arguments] { return simulate(*arguments); });
}

}  // namespace aortc
