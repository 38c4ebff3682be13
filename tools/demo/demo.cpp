// `aortc demo` calibrates a simulated telescope, closes the loop on it with a real daemon, and prints the
// results.
#include <spdlog/fmt/fmt.h>

#include <cstdlib>
#include <iomanip>
#include <limits>
#include <sstream>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/scratch_folder.hpp"
#include "cli/child_process.hpp"
#include "cli/client_flags.hpp"
#include "cli/flag_checks.hpp"
#include "cli/quoting.hpp"
#include "cli/stop_signals.hpp"
#include "pipeline/parameters/load_configuration.hpp"
#include "simulator/arguments.hpp"
#include "simulator/observation.hpp"
#include "tools/demo/companions.hpp"
#include "tools/demo/folders.hpp"
#include "tools/demo/instrument.hpp"
#include "tools/demo/telemetry_watch.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

// The demo runs on for this many frames on a slow machine, so that the first few do not spoil the mean.
constexpr int64_t kFewestFrames = 200;
constexpr int64_t kPatienceNs = 15 * kSecondNs;  // for those frames

// An integrator leaves about half of this vibration, and adapt's predictors next to nothing.
constexpr double kWatchedVibrationUm = 0.3;
constexpr double kNotGiven = std::numeric_limits<double>::lowest();

struct DemoArguments {
  ConfigArguments config;
  sim::Conditions conditions;
  std::string out = "aortc-demo";
  double seconds = 6;
  bool watch = false;
  OutputRule rule;
};

// The camera's and the mirror's sockets are private, so the simulator can meet no other daemon, and the
// demo's daemon no real mirror. So is the state folder, so that no fault is left behind for a later daemon.
std::vector<std::string> private_overrides(const fs::path& scratch, const DemoArguments& arguments) {
  std::vector<std::string> overrides;
  const auto add = [&](const std::string& key, const std::string& value) {
    std::ostringstream yaml;
    yaml << key << '=' << std::quoted(value);
    overrides.push_back(yaml.str());
  };
  const std::string sockets = "ipc://" + scratch.string();
  add("state_dir", scratch);
  add("sensors.wfs.source.zmq", sockets + "/wfs.sock");
  add("mirrors.dm.sink.zmq", sockets + "/dm.sock");
  overrides.push_back(fmt::format("telescope={{diameter_m: {}, wavelength_m: {}}}",
                                  arguments.conditions.diameter_m,
                                  arguments.conditions.wavelength_um * 1e-6));
  for (const std::string& assignment : arguments.config.overrides()) overrides.push_back(assignment);
  return overrides;
}

// Each command repeats only the overrides that it acts on, since it would refuse the others.
demo::Words command_words(const char* command, const fs::path& config_file, const ConfigArguments& config,
                          const KeyUse& use) {
  demo::Words words{command, config_file};
  for (const std::string& assignment : config.overrides()) {
    if (std::ranges::any_of(assigned_keys(assignment), std::bind_front(&KeyUse::acts_on, &use)))
      words.insert(words.end(), {"--set", assignment});
  }
  return words;
}

std::string suggestion(const demo::Words& words) {
  std::string line = "\n  " + shell_word(program_invocation_name);
  for (const std::string& word : words) line += " " + shell_word(word);
  return line;
}

void print_ways_to_watch(const fs::path& config_file, const ConfigArguments& config) {
  sim::say(fmt::format("Ctrl-C ends the demo. Meanwhile, in another terminal:{}{} status\n",
                       suggestion(command_words("top", config_file, config, client_key_use({"telemetry"}))),
                       suggestion(command_words("ctl", config_file, config, client_key_use({"control"})))));
}

void print_next_steps(const fs::path& config_file, const ConfigArguments& config) {
  const auto line = [&](const char* command, const KeyUse& use) {
    return suggestion(command_words(command, config_file, config, use));
  };
  const KeyUse watching = client_key_use({"telemetry"});
  sim::say(
      fmt::format("\nThe configuration and its FITS files are in {}. Next, each in a terminal of its "
                  "own:{}{}{}{}{} status",
                  printable(config_file.parent_path().string()), line("run", {.loads_whole_file = true}),
                  line("sim", sim::simulator_key_use()), line("top", watching), line("dashboard", watching),
                  line("ctl", client_key_use({"control"}))));
}

// Prints the results, and returns whether the loop improved the image.
bool close_loop(const fs::path& config_file, const std::vector<std::string>& overrides,
                const fs::path& scratch, const DemoArguments& arguments, StopSignals& stop) {
  const Settings settings = load_configuration({.file = config_file, .assignments = overrides});
  const Parameters parameters = sim::compile_for_simulation(settings);
  sim::Telescope telescope(settings, parameters, arguments.conditions);
  sim::DaemonLink link(settings, parameters);
  demo::TelemetryWatch telemetry(settings);
  sim::say(sim::describe(parameters, arguments.conditions));

  demo::Words words{"run", config_file};
  for (const std::string& assignment : overrides) words.insert(words.end(), {"--set", assignment});
  ChildProcess daemon(std::move(words), scratch / "daemon.log");  // ends before `link`, or it would fault
  const auto client = [&](const char* command, const std::vector<std::string>& sockets) {
    return command_words(command, config_file, arguments.config, client_key_use(sockets));
  };
  // These two start only after the daemon has answered frames, which shows that the file's sockets are its
  // own.
  demo::DemoDashboard dashboard(client("dashboard", {"telemetry"}), scratch / "dashboard.log");
  demo::AdaptComparison adapt(client("adapt", {"control", "telemetry"}), scratch / "adapt.log");

  sim::Observation observation(telescope, link, parameters.period_ns);
  if (arguments.watch)
    observation.annotate(
        [&](const sim::Tally& second) { return adapt.take(second, telemetry.adapt_state()); });
  const sim::Tally& total = observation.total();
  const int64_t began_ns = steady_ns();
  bool has_address = false;
  observation.run([&] {
    telemetry.poll();
    if (stop.arrived() || !daemon.running()) return false;
    if (!has_address && total.frames > total.unanswered) {
      has_address = dashboard.poll();
      if (has_address && arguments.watch) print_ways_to_watch(config_file, arguments.config);
    }
    const int64_t elapsed_ns = steady_ns() - began_ns;
    return arguments.watch || elapsed_ns < seconds_to_ns(arguments.seconds) ||
           (total.frames < kFewestFrames && elapsed_ns < kPatienceNs);
  });
  const bool ended_early = !daemon.running();
  adapt.finish();
  daemon.stop();
  if (stop.arrived() && total.frames < kFewestFrames) throw std::runtime_error("interrupted");
  daemon.check();
  if (ended_early || total.frames == 0) throw std::runtime_error("the daemon did not serve the simulator");

  observation.print_strehl(arguments.conditions.wavelength_um);
  telemetry.print_latency(total.frames - total.unanswered);
  // Both Strehl ratios of a loop that has run away are near 0, and either may be the higher.
  return total.corrected().strehl > total.open().strehl &&
         total.corrected().variance_um2 < total.open().variance_um2;
}

int run_demo(const DemoArguments& arguments) {
  sim::check_conditions(arguments.conditions);
  check_range("--seconds", arguments.seconds, 0, sim::kLongestRunS);
  const fs::path out = arguments.out.starts_with('-') ? "./" + arguments.out : arguments.out;
  demo::require_no_daemon(out);
  demo::check_replaceable(out, demo::kInstrumentFiles, arguments.rule);

  StopSignals stop;
  const ScratchFolder scratch;
  // The daemon inherits this, and so keeps its marks out of the user's state folder.
  setenv("STATE_DIRECTORY", scratch.path().c_str(), 1);
  const auto overrides = private_overrides(scratch.path(), arguments);
  demo::write_instrument(scratch.path(), out);
  demo::calibrate(scratch.path(), overrides, arguments.conditions);
  if (stop.arrived()) throw std::runtime_error("interrupted");
  demo::install(scratch.path(), out, demo::kInstrumentFiles, arguments.rule);

  const fs::path config_file = out / demo::kConfigFile;
  // A user who watches may open the loop or spoil it on purpose.
  if (!close_loop(config_file, overrides, scratch.path(), arguments, stop) && !arguments.watch)
    throw std::runtime_error("the loop did not improve the Strehl ratio");
  print_next_steps(config_file, arguments.config);
  return 0;
}

}  // namespace

void declare_demo(Command& command) {
  auto arguments = std::make_shared<DemoArguments>();
  command.option("--out DIR", arguments->out, "The folder to leave the configuration and its FITS files in");
  command.option("--seconds", arguments->seconds, "How long to run the loop");
  command.flag("--watch", arguments->watch,
               "Run until Ctrl-C, with a vibration, and show what `aortc adapt` gains against it");
  command.only_if(
      {"--seconds"}, [arguments] { return !arguments->watch; }, "without --watch");
  declare_overrides(command, arguments->config);
  command.before([arguments] {
    double& vibration_um = arguments->conditions.vibration_um;
    if (vibration_um == kNotGiven) vibration_um = arguments->watch ? kWatchedVibrationUm : 0;
  });
  sim::declare_conditions(command, arguments->conditions);
  arguments->conditions.vibration_um = kNotGiven;
  arguments->rule.declare(command);
  command.only_if(
      {"--modulation", "--async-frames"},
      [arguments] {
        return std::ranges::any_of(arguments->config.assignments,
                                   [](const std::string& text) { return text.starts_with("sensors"); });
      },
      "with a --set that gives the demo such a sensor");
  command.action([arguments] { return run_demo(*arguments); });
}

}  // namespace aortc
