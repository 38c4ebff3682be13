// `aortc calibrate reference`: averages the slopes of a flat wavefront into a sensor's reference.
#include <spdlog/fmt/fmt.h>

#include <numeric>

#include "base/error.hpp"
#include "calibration/common/flat_mirror.hpp"
#include "calibration/common/running_moments.hpp"
#include "calibration/common/sensor_light.hpp"
#include "calibration/common/step.hpp"
#include "calibration/common/take_frames.hpp"
#include "client/sample_stream.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::calibration {
namespace {

struct ReferenceArguments {
  LiveLoopArguments link;
  OutputArguments output{"reference.fits"};
  std::string sensor;
  int64_t frames = 100;
  FlatMirrorArgument flat;
};

double rms_of(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

// The index of the flux that belongs to a slope: that of its subaperture or pyramid pixel, or 0 if the sensor
// has only one flux.
size_t flux_of(const SensorParameters& sensor, size_t slope) {
  if (sensor.fluxes() == 1) return 0;
  return sensor.layout.stride == 2 ? slope / 2 : slope % sensor.fluxes();
}

// Averages each slope only over the frames in which it was lit, since it is 0 in the others.
std::vector<RunningMoments> lit_slopes(const LiveLoop& loop, const SensorParameters& sensor,
                                       const ReferenceArguments& arguments) {
  const std::vector<bool> has_light = find_lit_fluxes(loop, sensor);
  const std::vector<MirrorParameters> mirrors = compile_mirrors(loop.settings());
  std::vector<std::string> topics{"slopes." + sensor.name, "slopes.flux." + sensor.name};
  for (const MirrorParameters& mirror : mirrors) topics.push_back("commands." + mirror.name);
  std::vector<RunningMoments> moments(sensor.slopes());
  take_frames(loop, topics, arguments.frames, [&](const Sample& sample) {
    const auto slopes = sample.arrays[0].values, flux = sample.arrays[1].values;
    sample.require_state(LoopState::open);
    if (slopes.size() != sensor.slopes() || flux.size() != sensor.fluxes())
      throw std::runtime_error("the geometry changed during the measurement");
    for (size_t at = 0; at < mirrors.size(); ++at)
      arguments.flat.check(mirrors[at], sample.arrays[2 + at].values);
    for (size_t at = 0; at < slopes.size(); ++at) {
      const size_t own = flux_of(sensor, at);
      if (has_light[own] && is_lit(flux[own], sensor.rule.min_flux)) moments[at].add(slopes[at]);
    }
  });
  return moments;
}

// Undoes what the daemon did to the slopes: it subtracted the present reference, and then multiplied by the
// subaperture's weight.
std::vector<float> raw_slopes(const SensorParameters& sensor, std::span<const RunningMoments> slopes) {
  std::vector<float> raw = sensor.reference;
  for (size_t at = 0; at < raw.size(); ++at) {
    const float weight = sensor.boxes.empty() ? 1 : sensor.box_rules[flux_of(sensor, at)].slope_weight;
    if (weight != 0) raw[at] += slopes[at].mean() / weight;
  }
  return raw;
}

int measure_reference(const ReferenceArguments& arguments) {
  arguments.output.check(arguments.link, {}, sensor_key(arguments.sensor, ".reference"));
  const LiveLoop loop(arguments.link);
  const std::string name = loop.one_of("sensors", arguments.sensor, "--sensor");
  const std::string key = "sensors." + name;
  const SensorParameters sensor = compile_sensor(loop.settings(), name, 0);
  if (sensor.slopes() == 0)
    loop.settings().fail(key, "found no boxes, expected a geometry first (see calibrate geometry)");
  // A closed loop would hold the slopes at the old reference.
  loop.require_state("open", "to measure a reference");

  const auto slopes = lit_slopes(loop, sensor, arguments);
  const int64_t unlit = std::ranges::count(slopes, 0, &RunningMoments::count);
  if (static_cast<double>(unlit) > kMostUnlitFraction * static_cast<double>(slopes.size())) {
    throw std::runtime_error(fmt::format(
        "found no light above the noise for {} of the {} slopes of sensor {}, expected a flat wavefront: "
        "switch the lamp on, and check the threshold and min_flux",
        unlit, slopes.size(), name));
  }
  const Array reference = Array::from({sensor.slopes()}, raw_slopes(sensor, slopes));
  std::vector<float> deviations(slopes.size());
  std::ranges::transform(slopes, deviations.begin(), &RunningMoments::deviation);
  const double noise = rms_of(deviations);
  write_fits(arguments.output.out, reference,
             provenance("reference", {{"SENSOR", name, ""},
                                      {"FRAMES", arguments.frames, "averaged"},
                                      {"NOISE", noise, "rms of a slope from frame to frame"},
                                      {"UNLIT", unlit, "slopes that keep their old reference"}}));
  fmt::print("{}: {} frames, {} slopes of rms {:.3g}, noise {:.3g}, {} unlit\n",
             printable(arguments.output.out), arguments.frames, sensor.slopes(), rms_of(reference.values),
             noise, unlit);
  if (arguments.output.apply) loop.set({{key + ".reference", reference}});
  return 0;
}

}  // namespace

void declare_reference(Command& command) {
  auto arguments = std::make_shared<ReferenceArguments>();
  declare_live_loop(command, arguments->link);
  arguments->output.declare(command, "the sensor's reference");
  command.option("--sensor", arguments->sensor, "Which sensor, if there are several");
  command.option("--frames", arguments->frames, "How many frames to average");
  arguments->flat.declare(command);
  command.action([arguments] { return measure_reference(*arguments); });
}

}  // namespace aortc::calibration
