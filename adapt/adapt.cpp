// `aortc adapt`: tunes a running loop's law all night, or says what that would gain.
#include <spdlog/fmt/fmt.h>

#include "adapt/night.hpp"
#include "adapt/survey.hpp"
#include "base/error.hpp"
#include "cli/client_flags.hpp"
#include "cli/command_line.hpp"
#include "cli/flag_checks.hpp"

namespace aortc::adapt {
namespace {

struct AdaptArguments {
  bool is_recording() const { return std::filesystem::is_directory(link.client.config.file); }

  LiveLoopArguments link;
  std::string law = "predictor";
  bool is_dry_run = false;
  int64_t threads = 4;
  double delay_frames = 0, optical_gain = 0;
};

int run_adapt(const AdaptArguments& arguments) {
  constexpr int64_t kMostThreads = 256;
  if (arguments.law != "predictor" && arguments.law != "gains")
    throw InputError("--law", "",
                     fmt::format("found {}, expected predictor or gains", excerpt(arguments.law)));
  check_count("--threads", arguments.threads, 1, kMostThreads);
  if (arguments.delay_frames != 0) check_range("--delay", arguments.delay_frames, 1, kMaxDelayFrames);
  if (arguments.optical_gain != 0) check_range("--optical-gain", arguments.optical_gain, 0.05, 5);
  const TunerOptions tuner{.fits_predictors = arguments.law == "predictor",
                           .threads = static_cast<size_t>(arguments.threads)};
  const SurveyOptions survey{tuner, arguments.delay_frames, arguments.optical_gain};
  if (arguments.is_recording()) {
    survey_recording(arguments.link.client.config.file, survey);
  } else if (arguments.is_dry_run) {
    survey_loop(arguments.link, survey);
  } else {
    adapt_until_stopped(arguments.link, tuner);
  }
  return 0;
}

}  // namespace
}  // namespace aortc::adapt

namespace aortc {

void declare_adapt(Command& command) {
  const auto arguments = std::make_shared<adapt::AdaptArguments>();
  declare_live_loop(command, arguments->link);
  command.allow_recording();
  command.only_if(
      command.flags(), [arguments] { return !arguments->is_recording(); }, "on a running loop");
  command.option("--law", arguments->law, "predictor, or gains to tune only the integrator's");
  command.offer("--law", std::vector<std::string_view>{"predictor", "gains"});
  command.option("--threads", arguments->threads, "The threads that fit the modes");
  command.flag("--dry-run", arguments->is_dry_run,
               "Say what each law would leave, and change nothing; CONFIG may then be a recording");
  command.option("--delay FRAMES", arguments->delay_frames, "For a dry run: the delay in frames");
  command.option("--optical-gain", arguments->optical_gain,
                 "For a dry run: how much of a mode the sensor reports");
  command.only_if(
      {"--delay", "--optical-gain"},
      [arguments] { return arguments->is_dry_run || arguments->is_recording(); },
      "with --dry-run, since adapt measures it otherwise");
  command.action([arguments] { return adapt::run_adapt(*arguments); });
}

}  // namespace aortc
