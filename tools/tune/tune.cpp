#include <spdlog/spdlog.h>
#include <unistd.h>

#include "config/clock.hpp"
#include "config/error.hpp"
#include "daemon/realtime.hpp"
#include "tools/command_line.hpp"
#include "tools/tune/account.hpp"
#include "tools/tune/running_loops.hpp"
#include "tools/tune/timed_run.hpp"

namespace aortc {
namespace tune {
namespace {

constexpr double kFewestSeconds = 1, kMostSeconds = 86400;

struct Arguments {
  ConfigArguments config;
  std::string shape, out = "tuning.json";
  double seconds = 100;
  bool force = false, json = false;
};

// Before the search, so that its time is not lost.
void check_destination(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  std::error_code ignored;
  if (!file.has_filename() || !is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0)
    throw InputError(
        "--out", "",
        fmt::format("found {}, expected a file in a folder that can be written", excerpt(file.string())));
  if (!exists(symlink_status(file, ignored))) return;
  try {
    Tuning::read(file);
  } catch (const InputError&) {
    throw InputError(
        file.string(), "",
        "found a file that is no tuning of this release, expected a new name for --out; or remove it");
  }
}

void check_arguments(const Arguments& arguments) {
  if (arguments.config.file.empty() == arguments.shape.empty()) {
    throw InputError("", "",
                     fmt::format("found {}, expected a recording, a configuration or --shape",
                                 arguments.shape.empty() ? "nothing to tune" : "two things to tune"));
  }
  if (!(arguments.seconds >= kFewestSeconds && arguments.seconds <= kMostSeconds)) {
    throw InputError("--seconds", "",
                     fmt::format("found {:g}, expected a number from {:g} to {:g}", arguments.seconds,
                                 kFewestSeconds, kMostSeconds));
  }
  check_destination(arguments.out);
}

// Asked before every run, since a daemon may start during the search.
class Courtesy {
 public:
  explicit Courtesy(bool force) : force_(force) {}

  void check() {
    const auto loops = warned_ ? std::vector<std::string>() : running_loops();
    if (loops.empty()) return;
    const std::string found = fmt::format(
        "found a running loop (process {}), whose GPU and cores tuning takes", fmt::join(loops, ", "));
    if (!force_) throw std::runtime_error(found + "; stop it, or give --force");
    spdlog::warn("{}: it may miss frames, and the figures may mislead", found);
    warned_ = true;
  }

 private:
  const bool force_;
  bool warned_ = false;
};

Subject subject_of(const Arguments& arguments) {
  const ConfigArguments& config = arguments.config;
  if (!arguments.shape.empty()) return Subject::of_shape(arguments.shape, config.overrides());
  if (std::error_code ignored; std::filesystem::is_directory(config.file, ignored))
    return Subject::of_recording(config.file, config.overrides());
  return Subject::with_made_up_frames(config.load());
}

int run(const Arguments& arguments) {
  check_arguments(arguments);
  const int64_t began_ns = steady_ns(), deadline_ns = began_ns + seconds_to_ns(arguments.seconds);
  Courtesy courtesy(arguments.force);
  courtesy.check();
  const Subject subject = subject_of(arguments);
  const KeepOffCores keep_off(Realtime(subject.settings).cores);
  const Judge judge(subject);
  if (steady_ns() > deadline_ns)
    throw std::runtime_error("the reference took all the time; give more --seconds");
  const Survey survey = Survey::take(subject.settings, subject.parameters, deadline_ns);

  if (!arguments.json) print_heading(survey.target);
  const auto run_one = [&](const Knobs& knobs, int64_t duration_ns, int64_t latest_ns) {
    courtesy.check();
    Outcome outcome = time_candidate(knobs, subject, judge, duration_ns, latest_ns);
    if (!arguments.json) print_run(knobs, outcome);
    return outcome;
  };
  const Result result = search(families_for(subject.settings, survey), {run_one, steady_ns}, deadline_ns);

  const Tuning tuning{survey.target, result.chosen};
  tuning.write(arguments.out);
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
  command.option("SOURCE", arguments->config.file,
                 "A recording's folder, or a configuration, which gets made-up frames");
  command.option("--shape", arguments->shape,
                 "In place of SOURCE: small, xao, elt, pyramid or mcao, as in bench");
  arguments->config.declare_overrides(command);
  command.option("--seconds", arguments->seconds, "The most time to take");
  command.option("--out", arguments->out, "The tuning file to write");
  command.flag("--force", arguments->force, "Go on beside a running loop, which may then miss frames");
  command.flag("--json", arguments->json, "Print the figures as JSON");
  command.action([arguments] { return tune::run(*arguments); });
}

}  // namespace aortc
