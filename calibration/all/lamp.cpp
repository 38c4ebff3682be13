#include "calibration/all/lamp.hpp"

#include <poll.h>
#include <spdlog/fmt/fmt.h>
#include <termios.h>
#include <unistd.h>

#include "base/error.hpp"
#include "calibration/all/programs.hpp"
#include "calibration/common/sensor_light.hpp"

namespace aortc::calibration {
namespace {

constexpr int64_t kFramesInLook = 30;
// A lamp that is warming up or fading changes by more than this between two looks.
constexpr double kMostChangeOfLight = 0.1;
// Nine spots are the fewest that have a geometry.
constexpr size_t kFewestLitPixels = 9;
constexpr double kMostSaturatedFraction = 0.01;  // of the lit pixels
// A user presses Enter after switching, so their lamp needs less time than one that a command has switched.
constexpr double kPatienceAfterEnterS = 2;

const char* name_of(LampState state) { return state == LampState::on ? "on" : "off"; }

struct LampLook {
  std::string problem;  // empty if the light is as it should be
  double counts = 0;    // above the dark, in the lit pixels
};

LampLook look_for_darkness(const LiveLoop& loop, const std::string& sensor) {
  const Moments pixels = average_frames(loop, "pixels." + sensor, kFramesInLook);
  const double bright = fraction_with_shot_noise(pixels);
  if (bright <= kMostBrightFractionOfDark) return {};
  return {fmt::format("found light on {:.0f}% of the pixels, expected none", 100 * bright)};
}

LampLook look_for_light(const LiveLoop& loop, const std::string& sensor) {
  const PixelLight light = measure_pixel_light(loop, compile_sensor(loop.settings(), sensor, 0));
  if (light.lit < kFewestLitPixels)
    return {"found no light above the dark, expected the lamp on now, and off while the dark was taken"};
  if (static_cast<double>(light.saturated) > kMostSaturatedFraction * static_cast<double>(light.lit)) {
    return {fmt::format("found {} saturated pixels, expected none: dim the lamp", light.saturated)};
  }
  return {.counts = light.counts};
}

// Returns what is still wrong when the time is up, or nothing once two looks in a row are right and agree.
std::string await_light(LampState state, const LiveLoop& loop, const std::string& sensor, double patience_s,
                        StopSignals& stop) {
  const auto look = state == LampState::on ? look_for_light : look_for_darkness;
  const int64_t give_up_ns = steady_ns() + seconds_to_ns(patience_s);
  for (LampLook last = look(loop, sensor);;) {
    throw_if_stopped(stop);
    const LampLook now = look(loop, sensor);
    const bool is_steady = std::abs(now.counts - last.counts) <= kMostChangeOfLight * now.counts;
    if (now.problem.empty() && last.problem.empty() && is_steady) return {};
    if (steady_ns() > give_up_ns)
      return now.problem.empty() ? "found the light changing, expected it steady" : now.problem;
    last = now;
  }
}

}  // namespace

void LampArguments::declare(Command& command) {
  command.option("--lamp-off COMMAND", off,
                 "A shell command that switches the lamp off; default: ask the user");
  command.option("--lamp-on COMMAND", on, "A shell command that switches the lamp on; default: ask the user");
}

void LampArguments::require(LampState state) const {
  if (!command_for(state).empty() || isatty(STDIN_FILENO) != 0) return;
  throw InputError(fmt::format("--lamp-{}", name_of(state)), "",
                   fmt::format("found no terminal to ask on, expected a command that switches the lamp {}",
                               name_of(state)));
}

void await_enter(const std::string& request, StopSignals& stop) {
  tcflush(STDIN_FILENO, TCIFLUSH);  // what was typed before the request is no answer to it
  fmt::print("{}, then press Enter: ", request);
  std::fflush(stdout);
  for (char letter = 0; letter != '\n';) {
    throw_if_stopped(stop);
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, /*timeout=*/50) > 0 && read(STDIN_FILENO, &letter, 1) <= 0)
      throw std::runtime_error("found the end of the input, expected Enter");
  }
}

void switch_lamp(LampState state, const LampArguments& lamp, const LiveLoop& loop, const std::string& sensor,
                 StopSignals& stop) {
  if (const std::string& command = lamp.command_for(state); !command.empty()) {
    if (const int status = run_shell(command, stop); status != 0)
      throw std::runtime_error(fmt::format("--lamp-{} ended with status {}", name_of(state), status));
    const std::string problem = await_light(state, loop, sensor, loop.link().timeout_s, stop);
    if (!problem.empty()) throw std::runtime_error(problem);
    return;
  }
  while (true) {
    await_enter(fmt::format("Switch the lamp {}", name_of(state)), stop);
    const std::string problem = await_light(state, loop, sensor, kPatienceAfterEnterS, stop);
    if (problem.empty()) return;
    fmt::print("Not yet: {}.\n", problem);
  }
}

}  // namespace aortc::calibration
