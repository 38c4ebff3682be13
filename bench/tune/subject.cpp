#include "bench/tune/subject.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "bench/hard_inputs.hpp"
#include "bench/reference.hpp"
#include "daemon/host/realtime.hpp"
#include "daemon/tuning/tuning.hpp"
#include "telemetry/recording/reader.hpp"

namespace aortc::tune {
namespace {

// A large loop gets fewer samples, since each costs a pass over the matrix in float64. The count is a prime,
// for the same reason as bench::kInputs.
size_t samples_for(const Parameters& parameters) {
  size_t values =
      parameters.control.matrix.values.size() + parameters.control.modes_to_commands.values.size();
  for (const SensorParameters& sensor : parameters.sensors) values += sensor.frame.bytes();
  return values < 10'000'000 ? 31 : bench::kInputs;
}

TuningInput without_samples(Settings settings) {
  settings.erase("tuning");
  Parameters parameters = compile(settings);
  return {std::move(settings), std::move(parameters)};
}

Sample& add_sample(TuningInput& subject) {
  const ControlParameters& control = subject.parameters.control;
  std::minstd_rand random(subject.samples.size() + 1);
  const auto small_values = [&](size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution(-0.01F, 0.01F)(random);
    return values;
  };
  Sample& sample = subject.samples.emplace_back();
  for (const SensorParameters& sensor : subject.parameters.sensors)
    sample.frames.emplace_back(sensor.frame.bytes());
  sample.carry = small_values(control.outputs());
  sample.feedback =
      small_values(control.columns() - std::min(control.columns(), subject.parameters.slopes()));
  return sample;
}

// Speckles on the dark, bright enough to pass the thresholds.
std::vector<std::byte> speckles(const SensorParameters& sensor, std::minstd_rand& random) {
  std::uniform_real_distribution light(0.0, bench::bright_counts(sensor));
  std::vector<double> image(sensor.frame.pixels());
  for (size_t at = 0; at < image.size(); ++at) image[at] = sensor.dark[at] + light(random);
  return bench::as_sent(sensor, image);
}

void read_pixels(const Recording& recording, const Segment& segment, std::span<const size_t> rows,
                 size_t number, TuningInput& subject) {
  const SensorParameters& sensor = subject.parameters.sensors[number];
  const auto pixels = recording.open(segment, "pixels." + sensor.name, sensor.frame.pixels());
  if (!pixels || pixels->dtype() != sensor.frame.dtype) {
    throw InputError(
        (recording.folder() / segment.folder).string(), "",
        fmt::format("found no {} pixels of sensor {}, expected a recording with the stream 'pixels'; "
                    "or tune its configuration",
                    name_of(sensor.frame.dtype), sensor.name));
  }
  for (size_t at = 0; at < rows.size(); ++at)
    pixels->read(rows[at] * sensor.frame.pixels(), subject.samples[at].frames[number]);
}

// Offers the loop the last cores first, and never the first core, which takes most of the interrupts.
void place_as_bench_does(Settings& settings) {
  const auto cores = allowed_cores();
  if (cores.size() < bench::kCoresToSpin ||
      std::cmp_greater_equal(settings.integer("cpu.threads"), cores.size()))
    return;
  if (!settings.has("realtime.spin")) settings.set("realtime.spin", true);
  if (!settings.has("realtime.cores"))
    settings.set("realtime.cores", std::vector<double>(cores.rbegin(), cores.rend() - 1));
}

}  // namespace

void Sample::give_to(Engine& engine) const noexcept {
  const EngineBuffers& buffers = engine.buffers();
  copy_values(carry, buffers.carry.data());
  copy_values(feedback, buffers.feedback.data());
  engine.feedback_ready();
  for (size_t at = 0; at < frames.size(); ++at) {
    engine.begin(at);
    copy_values(frames[at], buffers.frames[at].data());
    buffers.absent[at] = absent >> at & 1U;
  }
}

TuningInput TuningInput::of_recording(const std::filesystem::path& folder,
                                      std::span<const std::string> overrides) {
  Recording recording(folder);
  const auto& segments = recording.manifest().segments;
  const auto longest = std::ranges::max_element(segments, {}, &Segment::frames);
  if (longest == segments.end() || longest->frames == 0)
    throw InputError(folder.string(), "", "found a recording with no frame, expected at least one");
  const std::vector<Step> steps = recording.frames(*longest);

  // A recording spells out every knob, whether or not anybody chose it.
  std::vector<std::string> edits;
  for (const char* key : kKnobKeys) edits.push_back(fmt::format("{}=null", key));
  edits.insert(edits.end(), overrides.begin(), overrides.end());
  TuningInput subject = without_samples(recording.settings(steps.back().generation, edits));

  std::vector<size_t> rows(std::min(steps.size(), samples_for(subject.parameters)));
  for (size_t at = 0; at < rows.size(); ++at) {
    rows[at] = at * steps.size() / rows.size();
    add_sample(subject).absent = steps[rows[at]].absent;
  }
  for (size_t number = 0; number < subject.parameters.sensors.size(); ++number)
    read_pixels(recording, *longest, rows, number, subject);
  return subject;
}

TuningInput TuningInput::of_shape(std::string_view name, std::span<const std::string> overrides) {
  const bench::Shape& shape = bench::shape_named(name);
  Settings settings = bench::settings_for(shape);
  for (const std::string& assignment : overrides) {
    for (auto& [key, value] : parse_assignment(assignment, "--set")) {
      if (key.starts_with("sensors."))
        throw InputError("--set", key, "found a key that the shape decides, expected it only with a CONFIG");
      settings.set(key, std::move(value), "--set");
    }
  }
  place_as_bench_does(settings);
  const bench::Workload workload(shape, 1);
  workload.add_to(settings);
  TuningInput subject = without_samples(std::move(settings));
  for (size_t input = 0; input < bench::kInputs; ++input) {
    Sample& sample = add_sample(subject);
    for (size_t sensor = 0; sensor < shape.sensors; ++sensor)
      copy_values(std::as_bytes(workload.pixels_of(sensor, input)), sample.frames[sensor].data());
    sample.known_slopes = bench::slopes_of(workload, input);
  }
  return subject;
}

TuningInput TuningInput::with_made_up_frames(Settings settings) {
  TuningInput subject = without_samples(std::move(settings));
  std::minstd_rand random;
  while (subject.samples.size() < samples_for(subject.parameters)) {
    Sample& sample = add_sample(subject);
    for (size_t at = 0; at < sample.frames.size(); ++at)
      sample.frames[at] = speckles(subject.parameters.sensors[at], random);
  }
  return subject;
}

}  // namespace aortc::tune
