// `aortc calibrate all`: runs the calibration steps in order, closes the loop, and saves the result.
#include <spdlog/fmt/fmt.h>

#include <numbers>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "calibration/all/keep_result.hpp"
#include "calibration/all/lamp.hpp"
#include "calibration/all/programs.hpp"
#include "calibration/all/readiness.hpp"
#include "calibration/common/sensor_light.hpp"
#include "calibration/matrix/array_file.hpp"
#include "cli/client_flags.hpp"
#include "cli/quoting.hpp"
#include "client/sample_stream.hpp"

namespace aortc::calibration {
namespace {

namespace fs = std::filesystem;

struct AllArguments {
  LiveLoopArguments link;
  LampArguments lamp;
  std::string from = "dark";
};

// A number as people would type it.
double three_digits(double value) { return parse_number(fmt::format("{:.3g}", value)).value_or(value); }

// A third of the gain at which an integrator with this delay oscillates, which leaves a margin of 9.5 dB.
double safe_gain(double delay_frames) {
  constexpr double kHighestGain = 0.3;
  const double unstable_gain = 2 * std::sin(std::numbers::pi / (4 * std::max(delay_frames, 1.0) - 2));
  return three_digits(std::min(kHighestGain, unstable_gain / 3));
}

double header_number(const fs::path& file, const std::string& card) {
  return parse_number(read_header(file)[card]).value();
}

// The steps that are also commands run as child processes, so that a signal can end one at any moment while
// this process stays to make the mirror safe.
class FullCalibration {
 public:
  struct Step {
    const char *name, *help;
    void (FullCalibration::*run)();
  };
  static const std::array<Step, 6> kSteps;

  FullCalibration(const AllArguments& arguments, StopSignals& stop)
      : arguments_(arguments),
        config_(arguments.link.client.config.file),
        stop_(stop),
        loop_(arguments.link) {
    require_ready_to_calibrate(loop_);
    sensor_ = loop_.settings().names("sensors")[0];
    mirror_ = loop_.settings().names("mirrors")[0];
    folder_ = make_result_folder(config_);
  }

  ~FullCalibration() {
    std::error_code has_files;
    fs::remove(folder_, has_files);
  }

  void run(std::span<const Step> steps) {
    for (const Step& step : steps) {
      try {
        throw_if_stopped(stop_);
        fmt::print("\nStep {} of {}: {}\n", &step - kSteps.data() + 1, kSteps.size(), step.name);
        if (&step != kSteps.data()) light_lamp_once();
        (this->*step.run)();
      } catch (const std::exception& error) {
        throw std::runtime_error(
            fmt::format("step {}: {}. {}. To go on, give the same command with --from {}", step.name,
                        error.what(), make_safe(), step.name));
      }
    }
    fmt::print("\nThe loop is closed. `aortc ctl {0} flatten` opens it, and `aortc adapt {0}` tunes it.\n",
               shell_word(config_));
  }

 private:
  std::string sensor_key(const char* key) const { return "sensors." + sensor_ + key; }
  bool is_pyramid() const { return loop_.settings().text(sensor_key(".type")) == "pyramid"; }

  // Runs `aortc calibrate STEP`, and returns the file that it wrote.
  fs::path run_step(const std::string& step, const char* file, std::vector<std::string> words) {
    const LiveLoopArguments& link = arguments_.link;
    const bool takes_frames = step != "matrix";
    words.insert(words.begin(), {"calibrate", step, fs::absolute(config_)});
    const auto add = [&](const char* flag, const std::string& value) {
      if (!value.empty()) words.push_back(fmt::format("{}={}", flag, value));
    };
    add("--out", folder_ / file);
    add("--timeout", fmt::format("{}", link.timeout_s));
    add("--key", link.client.key_file);
    add("--server-key", link.client.server_key);
    if (takes_frames) add("--telemetry", link.telemetry);
    for (const std::string& assignment : link.client.config.assignments) {
      if (takes_frames || assignment.starts_with("control")) add("--set", assignment);
    }
    if (run_aortc(std::move(words), stop_) != 0)
      throw std::runtime_error(fmt::format("`aortc calibrate {}` failed, for the reason above", step));
    return folder_ / file;
  }

  void set_numbers(const std::map<std::string, double>& numbers) const {
    Values values(numbers.begin(), numbers.end());
    // Adapt takes even a repeated gain for an operator's order.
    const LiveLoop now(arguments_.link);
    std::erase_if(values, [&](const auto& item) {
      return now.settings().has(item.first) && now.settings().value(item.first) == item.second;
    });
    if (!values.empty()) loop_.set(values);
    for (const auto& [key, number] : numbers) fmt::print("Set {} to {}\n", key, number);
  }

  void light_lamp_once() {
    // The loop is read anew, for the dark that it has now.
    if (!std::exchange(lamp_is_on_, true))
      switch_lamp(LampState::on, arguments_.lamp, LiveLoop(arguments_.link), sensor_, stop_);
  }

  void announce_move_once() {
    if (std::exchange(has_announced_move_, true)) return;
    fmt::print("Mirror {} moves from here on, within its limits. Ctrl-C returns it to its flat shape.\n",
               mirror_);
    if (arguments_.lamp.on.empty()) await_enter("Check that it may move", stop_);
  }

  // In the dark, next to nothing gets over a threshold of three times the noise, and a pyramid's mean flux
  // stays far under the noise of one pixel. So min_flux can be low enough for a faint star.
  void take_dark() {
    constexpr double kThresholdNoises = 3, kSpotFluxNoises = 5, kLeastLitFraction = 0.5;
    switch_lamp(LampState::off, arguments_.lamp, loop_, sensor_, stop_);
    const fs::path dark = written_[sensor_key(".dark")] = run_step("dark", "dark.fits", {"--apply"});
    const double noise = std::max<double>(header_number(dark, "NOISE"),
                                          least_noise(compile_sensor(loop_.settings(), sensor_, 0)));
    std::map<std::string, double> numbers{
        {sensor_key(".min_flux"), three_digits(is_pyramid() ? noise : kSpotFluxNoises * noise)}};
    if (!is_pyramid()) numbers[sensor_key(".centroid.threshold")] = three_digits(kThresholdNoises * noise);
    if (!loop_.settings().has("safety.min_lit")) numbers["safety.min_lit"] = kLeastLitFraction;
    set_numbers(numbers);
  }

  void find_geometry() {
    const fs::path table = run_step("geometry", "boxes.csv", {"--apply"});
    if (!is_pyramid()) written_[sensor_key(".subapertures")] = table;
  }

  void take_reference() {
    written_[sensor_key(".reference")] = run_step("reference", "reference.fits", {"--apply"});
  }

  void measure_delay() {
    constexpr double kLeak = 0.01;
    announce_move_once();
    may_be_poking_ = true;
    const fs::path response = run_step("delay", "step-response.fits", {});
    may_be_poking_ = false;
    std::map<std::string, double> numbers{{"controller.gain", safe_gain(header_number(response, "DELAY"))}};
    if (!loop_.settings().has("controller.leak")) numbers["controller.leak"] = kLeak;
    set_numbers(numbers);
  }

  void measure_matrix() {
    announce_move_once();
    may_be_poking_ = true;
    const fs::path interaction = run_step("interaction", "interaction.fits", {});
    may_be_poking_ = false;
    const bool has_map = loop_.settings().has("mirrors." + mirror_ + ".map");
    written_["reconstructor.matrix"] = run_step(
        "matrix", "control.fits",
        {"--apply", "--interaction=" + interaction.string(), has_map ? "--basis=kl" : "--basis=svd"});
    written_["reconstructor.modes_to_commands"] = folder_ / "control-basis.fits";
  }

  // The daemon's checks need about a second to notice a loop that runs away.
  void close_and_save() {
    constexpr int64_t kTrialNs = 1500 * kMillisecondNs;
    announce_move_once();
    has_closed_ = true;
    loop_.order("close");
    for (const int64_t end_ns = steady_ns() + kTrialNs; steady_ns() < end_ns;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      throw_if_stopped(stop_);
      const nlohmann::json status = loop_.status();
      if (status.at("diverging") == true) throw std::runtime_error("found the loop diverging");
      if (status.at("state") == "closed") continue;
      throw std::runtime_error(fmt::format("found the loop in {} for {}, expected it to stay closed",
                                           status.at("state").get<std::string>(),
                                           status.at("cause").get<std::string>()));
    }
    keep_result(arguments_.link, folder_, written_);
  }

  // A step that was killed leaves its pokes playing until their lease runs out, so the lease is given back.
  void stop_pokes() const {
    const std::string key = "mirrors." + mirror_;
    const auto actuators = static_cast<size_t>(loop_.settings().integer(key + ".actuators"));
    loop_.set({{key + ".disturbance.sequence", Array::from({1, actuators}, std::vector<float>(actuators))},
               {key + ".disturbance.gain", 1.0},
               {key + ".disturbance.repeat", true}},
              /*lease_s=*/0);
  }

  // Returns a sentence on where that leaves the loop. A fault is left for the user to see and to end.
  std::string make_safe() const {
    try {
      const nlohmann::json status = loop_.status();
      const auto state = status.at("state").get<std::string>();
      if (state == "fault" || (state != "open" && !has_closed_)) {
        return fmt::format("The loop is in {} for {}, which `aortc ctl {} flatten` ends", state,
                           status.at("cause").get<std::string>(), shell_word(config_));
      }
      if (may_be_poking_) stop_pokes();
      if (may_be_poking_ || has_closed_) loop_.order("flatten");
      return "The loop is open, and the mirror is flat";
    } catch (const std::exception& error) {
      return fmt::format("The mirror's state is not known ({}), but any pokes end by themselves",
                         error.what());
    }
  }

  const AllArguments& arguments_;
  const std::string config_;
  StopSignals& stop_;
  const LiveLoop loop_;
  std::string sensor_, mirror_;
  fs::path folder_;
  std::map<std::string, fs::path> written_;  // by the key that was set from each
  bool lamp_is_on_ = false, has_announced_move_ = false, may_be_poking_ = false, has_closed_ = false;
};

const std::array<FullCalibration::Step, 6> FullCalibration::kSteps{{
    {"dark", "Take the dark, and set the threshold and the checks for lost light",
     &FullCalibration::take_dark},
    {"geometry", "Find the subapertures or pupils", &FullCalibration::find_geometry},
    {"reference", "Measure the slopes of the flat mirror", &FullCalibration::take_reference},
    {"delay", "Measure the delay, and set a safe gain for it", &FullCalibration::measure_delay},
    {"interaction", "Measure the interaction matrix, and make the control matrix and its basis",
     &FullCalibration::measure_matrix},
    {"close", "Close the loop, and save the result in CONFIG", &FullCalibration::close_and_save},
}};

int calibrate_all(AllArguments& arguments) {
  const auto& steps = FullCalibration::kSteps;
  const auto* first = std::ranges::find(steps, arguments.from, &FullCalibration::Step::name);
  if (first == steps.begin()) arguments.lamp.require(LampState::off);
  arguments.lamp.require(LampState::on);
  arguments.link.client.config.file = own_configuration(arguments.link);
  // A script's log must show each announcement before what it announces.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  StopSignals stop;
  FullCalibration(arguments, stop).run({first, steps.end()});
  return 0;
}

}  // namespace

void declare_all(Command& command) {
  auto arguments = std::make_shared<AllArguments>();
  declare_live_loop(command, arguments->link);
  arguments->lamp.declare(command);
  command.option("--from STEP", arguments->from, "The step to begin with, after a failure");
  std::vector<Choice> steps;
  for (const auto& step : FullCalibration::kSteps) steps.push_back({step.name, "", step.help});
  command.choices("--from", arguments->from, std::move(steps));
  command.action([arguments] { return calibrate_all(*arguments); });
}

}  // namespace aortc::calibration
