// `aortc calibrate dark`: averages frames taken with no light into a sensor's dark.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "base/quantile.hpp"
#include "calibration/common/image_order.hpp"
#include "calibration/common/sensor_light.hpp"
#include "calibration/common/step.hpp"
#include "calibration/common/take_frames.hpp"
#include "client/sample_stream.hpp"

namespace aortc::calibration {
namespace {

struct DarkArguments {
  LiveLoopArguments link;
  OutputArguments output{"dark.fits"};
  std::string sensor;
  int64_t frames = 100;
};

// A pixel that was ever not finite gets a dark of 0.
Array finite_only(const Array& array) {
  std::vector<float> values(array.values.begin(), array.values.end());
  std::ranges::replace_if(
      values, [](float value) { return !std::isfinite(value); }, 0.0F);
  return Array::from(array.shape, std::move(values));
}

int measure_dark(const DarkArguments& arguments) {
  constexpr float kHotDeviations = 10;
  arguments.output.check(arguments.link, {}, sensor_key(arguments.sensor, ".dark"));
  const LiveLoop loop(arguments.link);
  const std::string sensor = loop.one_of("sensors", arguments.sensor, "--sensor");
  const std::string key = "sensors." + sensor;
  if (loop.settings().text(key + ".type") == "vector")
    loop.settings().fail(key + ".type",
                         "found vector, expected a sensor with pixels; a vector has only a reference");

  const Moments moments = average_frames(loop, "pixels." + sensor, arguments.frames);
  const Array dark = in_image_order(loop.settings(), sensor, finite_only(moments.mean));
  const float level = median(dark.values);
  const float noise = median(finite_only(moments.deviation).values);
  const int64_t hot = std::ranges::count_if(
      dark.values, [&](float value) { return value > level + kHotDeviations * std::max(noise, 1.0F); });
  const double bright = fraction_with_shot_noise(moments);
  if (arguments.output.apply && bright > kMostBrightFractionOfDark) {
    throw std::runtime_error(
        fmt::format("found light on {:.0f}% of the pixels, expected none: switch it off. If they are hot "
                    "pixels, leave out "
                    "--apply, and set {}.dark with `aortc ctl`",
                    100 * bright, key));
  }
  write_fits(arguments.output.out, dark,
             provenance("dark", {{"SENSOR", sensor, ""},
                                 {"FRAMES", arguments.frames, "averaged"},
                                 {"LEVEL", level, "median, in counts"},
                                 {"NOISE", noise, "median deviation of a pixel, in counts"},
                                 {"HOT", hot, "pixels far above the median"}}));
  fmt::print("{}: {} frames, median {:.4g}, noise {:.3g}, {} hot pixel(s){}\n",
             printable(arguments.output.out), arguments.frames, level, noise, hot,
             bright > kMostBrightFractionOfDark ? "; is the light off?" : "");
  if (arguments.output.apply) loop.set({{key + ".dark", dark}});
  return 0;
}

}  // namespace

void declare_dark(Command& command) {
  auto arguments = std::make_shared<DarkArguments>();
  declare_live_loop(command, arguments->link);
  arguments->output.declare(command, "the sensor's dark");
  command.option("--sensor", arguments->sensor, "Which sensor, if there are several");
  command.option("--frames", arguments->frames, "How many frames to average");
  command.action([arguments] { return measure_dark(*arguments); });
}

}  // namespace aortc::calibration
