#include <spdlog/fmt/fmt.h>

#include <numeric>

#include "pipeline/sensor_parameters.hpp"
#include "tools/calibration/sample_stream.hpp"

namespace aortc::calibration {
namespace {

struct ReferenceArguments {
  LinkArguments link;
  OutputArguments output{"reference.fits"};
  std::string sensor;
  int64_t frames = 100;
};

double rms_of(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

// The daemon's slopes are less the present reference, and a box's are then multiplied by its weight.
std::vector<float> raw_slopes(const SensorParameters& sensor, std::span<const float> slopes) {
  std::vector<float> weights(slopes.size(), 1);
  for (size_t box = 0; box < sensor.boxes.size(); ++box) {
    for (const uint32_t first : {sensor.layout.first_x, sensor.layout.first_y})
      weights[first + box * sensor.layout.stride] = sensor.box_rules[box].slope_weight;
  }
  std::vector<float> raw = sensor.reference;
  for (size_t at = 0; at < raw.size(); ++at) raw[at] += weights[at] != 0 ? slopes[at] / weights[at] : 0;
  return raw;
}

int measure_reference(const ReferenceArguments& arguments) {
  arguments.output.check();
  const LiveLoop loop(arguments.link);
  const std::string name = loop.one_of("sensors", arguments.sensor, "--sensor");
  const std::string key = "sensors." + name;
  const SensorParameters sensor = compile_sensor(loop.settings(), name, 0);
  if (sensor.slopes() == 0)
    loop.settings().fail(key, "found no boxes, expected a geometry first (see calibrate geometry)");
  // A closed loop would hold the slopes at the old reference.
  if (loop.status().at("state") == "closed") loop.require_state("open", "to measure a reference");

  const Moments moments = average_frames(loop, "slopes." + name, arguments.frames);
  if (moments.mean.values.size() != sensor.slopes())
    throw std::runtime_error("the geometry changed during the measurement");
  const Moments flux = average_frames(loop, "slopes.flux." + name, 1);
  const int64_t unlit = std::ranges::count_if(
      flux.mean.values, [&](float value) { return !is_lit(value, sensor.rule.min_flux); });
  if (unlit == std::ssize(flux.mean.values))
    throw std::runtime_error("found no light on sensor " + name + ", expected a flat wavefront");

  const Array reference = Array::from({sensor.slopes()}, raw_slopes(sensor, moments.mean.values));
  const double noise = rms_of(moments.deviation.values);
  write_fits(arguments.output.out, reference,
             provenance("reference", {{"SENSOR", name, ""},
                                      {"FRAMES", arguments.frames, "averaged"},
                                      {"NOISE", noise, "rms of a slope from frame to frame"},
                                      {"UNLIT", unlit, "boxes or pixels that keep their old reference"}}));
  fmt::print("{}: {} frames, {} slopes of rms {:.3g}, noise {:.3g}, {} unlit\n", arguments.output.out,
             arguments.frames, sensor.slopes(), rms_of(reference.values), noise, unlit);
  if (arguments.output.apply) loop.set({{key + ".reference", reference}});
  return 0;
}

}  // namespace

void declare_reference(Command& command) {
  auto arguments = std::make_shared<ReferenceArguments>();
  arguments->link.declare(command);
  arguments->output.declare(command, "the sensor's reference");
  command.option("--sensor", arguments->sensor, "Which sensor, if there are several");
  command.option("--frames", arguments->frames, "How many frames to average");
  command.action([arguments] { return measure_reference(*arguments); });
}

}  // namespace aortc::calibration
