// `aortc tune` finds the fastest engine settings on this machine, and writes them to a tuning file.
#include <spdlog/fmt/fmt.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "bench/node/running_loops.hpp"
#include "bench/tune/account.hpp"
#include "bench/tune/timed_run.hpp"
#include "bench/workload.hpp"
#include "cli/flag_checks.hpp"
#include "cli/key_use.hpp"
#include "cli/old_copy.hpp"
#include "cli/output_rule.hpp"
#include "daemon/host/realtime.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {
namespace tune {
namespace {

constexpr double kFewestSeconds = 1, kMostSeconds = 86400;

struct Arguments {
  ConfigArguments config;
  std::string shape, out = "tuning.json";
  double seconds = 100;
  bool json = false, beside_running_loop = false;
  OutputRule rule;
};

bool is_tuning(const std::filesystem::path& file) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return false;
  try {
    Tuning::read(file);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool is_recording(const ConfigArguments& config) {
  std::error_code ignored;
  return std::filesystem::is_directory(config.file, ignored);
}

// Tuning beside a loop is mostly for that loop's own file, so --force lets a tuning give way, and keeps it.
bool keeps_old_tuning(const Arguments& arguments) {
  return arguments.beside_running_loop && !arguments.rule.force() && is_tuning(arguments.out);
}

void write_tuning(const Tuning& tuning, const Arguments& arguments) {
  std::optional<OldCopy> old;
  if (keeps_old_tuning(arguments)) old.emplace(arguments.out);
  tuning.write(arguments.out);
  if (old) old->settle(true);
}

void check_arguments(const Arguments& arguments) {
  if (arguments.config.file.empty() == arguments.shape.empty()) {
    throw InputError("", "",
                     fmt::format("found {}, expected a recording, a configuration or --shape",
                                 arguments.shape.empty() ? "nothing to tune" : "two things to tune"));
  }
  check_range("--seconds", arguments.seconds, kFewestSeconds, kMostSeconds);
  arguments.rule.check(
      {{.path = arguments.out, .is_own = is_tuning, .may_be_replaced = keeps_old_tuning(arguments)}},
      {.client = {.config = is_recording(arguments.config) ? ConfigArguments() : arguments.config}});
}

TuningInput subject_of(const Arguments& arguments) {
  const ConfigArguments& config = arguments.config;
  if (!arguments.shape.empty()) return TuningInput::of_shape(arguments.shape, config.overrides());
  if (is_recording(config)) return TuningInput::of_recording(config.file, config.overrides());
  return TuningInput::with_made_up_frames(load_configuration(config));
}

int run(const Arguments& arguments) {
  check_arguments(arguments);
  const int64_t began_ns = steady_ns(), deadline_ns = began_ns + seconds_to_ns(arguments.seconds);
  RunningLoopGuard courtesy("tuning", arguments.beside_running_loop);
  courtesy.check();
  const TuningInput subject = subject_of(arguments);
  const KeepOffCores keep_off(Realtime(subject.settings).cores);
  const OutputChecker judge(subject);
  if (steady_ns() > deadline_ns)
    throw std::runtime_error("the reference took all the time; give more --seconds");
  const MachineCapabilities survey =
      MachineCapabilities::take(subject.settings, subject.parameters, deadline_ns);

  if (!arguments.json) print_heading(survey.target);
  const auto run_one = [&](const Knobs& knobs, int64_t duration_ns, int64_t latest_ns) {
    courtesy.check();
    Outcome outcome = time_candidate(knobs, subject, judge, duration_ns, latest_ns);
    if (!arguments.json) print_run(knobs, outcome);
    return outcome;
  };
  const Result result = search(families_for(subject.settings, survey), {run_one, steady_ns}, deadline_ns);

  const Tuning tuning{survey.target, result.chosen};
  write_tuning(tuning, arguments);
  if (arguments.json) {
    print_json(result, tuning, arguments.out, static_cast<double>(steady_ns() - began_ns) / kSecondNs);
  } else {
    print_conclusion(result, arguments.out);
  }
  return 0;
}

}  // namespace
}  // namespace tune

void declare_tune(Command& command) {
  auto arguments = std::make_shared<tune::Arguments>();
  command.option("SOURCE CONFIG", arguments->config.file,
                 "A recording's folder; or a configuration or a loop's name, which gets made-up frames");
  command.allow_recording();
  command.option("--shape", arguments->shape,
                 "In place of SOURCE: small, xao, elt, pyramid, mcao, laser or classic, as in bench");
  command.offer("--shape", bench::shape_names());
  declare_overrides(command, arguments->config);
  command.option("--seconds", arguments->seconds, "The most time to take");
  command.option("--out", arguments->out, "The tuning file to write");
  arguments->rule.declare_replace(command);
  command.flag("--force", arguments->beside_running_loop,
               "Go on beside a running loop, which may then miss frames");
  command.flag("--json", arguments->json, "Print the figures as JSON");
  restrict_keys(command, arguments->config,
                offline_key_use({"name", "tuning", "recorder", "telemetry", "safety"}));
  command.action([arguments] { return tune::run(*arguments); });
}

}  // namespace aortc
