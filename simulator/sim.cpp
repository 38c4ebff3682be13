// `aortc sim`: acts as the cameras and mirrors of a daemon, behind a simulated telescope and atmosphere.
#include "base/clock.hpp"
#include "cli/flag_checks.hpp"
#include "cli/stop_signals.hpp"
#include "pipeline/parameters/load_configuration.hpp"
#include "simulator/arguments.hpp"
#include "simulator/calibrate.hpp"
#include "simulator/default_optics.hpp"
#include "simulator/light_switch.hpp"
#include "simulator/observation.hpp"
#include "simulator/trace.hpp"

namespace aortc {
namespace {

struct SimArguments {
  ConfigArguments config;
  sim::Conditions conditions;
  double seconds = 0;
  int64_t frames = 0;
  double lost_packet_share = 0;
  std::string trace_file;
  bool bench = false;
  std::string light;
  bool calibrate = false;
  int64_t modes = 0;
  OutputRule rule;
};

// The test is given each sensor's section, such as "sensors.wfs".
bool has_sensor(const ConfigArguments& config, bool (*test)(const Settings&, const std::string&)) {
  const Settings outline = config.load(Files::skip);
  return std::ranges::any_of(outline.names("sensors"),
                             [&](const std::string& name) { return test(outline, "sensors." + name); });
}

bool sees_pupils(const Settings& settings, const std::string& sensor) {
  const std::string type = settings.text(sensor + ".type");
  return type != "shack_hartmann" && type != "vector";
}

bool is_async(const Settings& settings, const std::string& sensor) {
  return settings.text(sensor + ".sync") == "async";
}

bool is_genicam(const Settings& settings, const std::string& sensor) {
  return settings.has(sensor + ".source.genicam");
}

void declare_effects(Command& command, const SimArguments& arguments) {
  restrict_keys(command, arguments.config, sim::simulator_key_use());
  std::vector<std::string> of_run = command.flags(), of_simulation = of_run;
  std::erase(of_simulation, "--light");
  command.only_if(
      of_simulation, [&] { return arguments.light.empty(); }, "without --light");
  for (const char* flag : {"--set", "--calibrate", "--modes", "--force", "--diameter", "--wavelength",
                           "--modulation", "--photons"})
    std::erase(of_run, flag);
  command.only_if(
      {"--modes"}, [&] { return arguments.calibrate; }, "with --calibrate");
  command.only_if(
      {"--force"}, [&] { return arguments.calibrate || !arguments.trace_file.empty(); },
      "with --calibrate or --trace");
  command.only_if(
      of_run, [&] { return !arguments.calibrate; }, "without --calibrate");

  const auto any_sensor = [&](auto test) {
    return std::bind_front(has_sensor, std::cref(arguments.config), test);
  };
  command.only_if({"--modulation"}, any_sensor(sees_pupils), "with a pyramid");
  command.only_if({"--async-frames"}, any_sensor(is_async), "with an async sensor");
  command.only_if({"--packet-loss"}, any_sensor(is_genicam), "with a GigE Vision camera");
}

int simulate(const SimArguments& arguments) {
  if (!arguments.light.empty()) {
    sim::switch_light(arguments.config.file, arguments.light);
    return 0;
  }
  sim::check_conditions(arguments.conditions);
  check_range("--seconds", arguments.seconds, 0, sim::kLongestRunS);
  check_count("--frames", arguments.frames, 0, 1'000'000'000'000'000);
  check_range("--packet-loss", arguments.lost_packet_share, 0, 1);
  check_count("--modes", arguments.modes, 0, kMaxModes);
  if (arguments.calibrate) {
    sim::calibrate(arguments.config, arguments.conditions, arguments.modes, arguments.rule);
    return 0;
  }

  arguments.rule.check({{.path = arguments.trace_file}}, {.client = {.config = arguments.config},
                                                          .others = {arguments.conditions.script_file}});
  Settings settings = load_configuration(arguments.config);
  if (arguments.bench) sim::add_default_optics(settings);
  const Parameters parameters = sim::compile_for_simulation(settings);
  sim::Telescope telescope(settings, parameters, arguments.conditions);

  StopSignals stop;
  sim::DaemonLink link(settings, parameters, arguments.lost_packet_share);
  std::optional<sim::LightSwitch> light_switch;
  if (arguments.bench) light_switch.emplace(arguments.config.file);
  std::optional<sim::Trace> trace;
  if (!arguments.trace_file.empty())
    trace.emplace(arguments.trace_file, arguments.rule.command(), parameters.period_ns);
  sim::say(sim::describe(parameters, arguments.conditions));
  const int64_t end_ns = arguments.seconds > 0 ? steady_ns() + seconds_to_ns(arguments.seconds) : INT64_MAX;
  const int64_t most_frames = arguments.frames > 0 ? arguments.frames : INT64_MAX;
  sim::Observation observation(telescope, link, parameters.period_ns, trace ? &*trace : nullptr);
  sim::Light light = arguments.bench ? sim::Light::lamp : sim::Light::star;
  if (arguments.bench) {
    observation.annotate([&](const sim::Tally& /*second*/) {
      return "light: " + std::string(sim::kLightNames.at(static_cast<size_t>(light)));
    });
  }
  observation.run([&] {
    if (light_switch) light = light_switch->poll().value_or(light);
    telescope.set_light(light);
    return !stop.arrived() && steady_ns() < end_ns && observation.total().frames < most_frames;
  });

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
  command.option("--script FILE", arguments->conditions.script_file,
                 "A YAML list of steps that change the conditions during the run");
  command.option("--trace FILE", arguments->trace_file,
                 "Write the residual of each 0.25 s of simulated time into this CSV file");
  command.option("--packet-loss FRACTION", arguments->lost_packet_share,
                 "The share of a GigE Vision camera's packets that is lost");
  command.flag("--bench", arguments->bench,
               "Play a bench with its lamp on, whose sensor need have no geometry yet; --light switches it");
  command.option("--light SOURCE", arguments->light,
                 "Only switch the light of the running --bench to off, lamp or star");
  command.offer("--light", sim::kLightNames);
  command.flag("--calibrate", arguments->calibrate,
               "Only write the simulated instrument's matrices, into NAME.sim beside NAME.yaml");
  command.option("--modes", arguments->modes, "With --calibrate, how many modes to control; 0 for all");
  sim::declare_conditions(command, arguments->conditions);
  arguments->rule.declare(command);
  declare_effects(command, *arguments);
  command.action([arguments] { return simulate(*arguments); });
}

}  // namespace aortc
