#include "bench/input_trial.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstring>

#include "bench/dry_loop.hpp"
#include "bench/law.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc::bench {
namespace {

// Each subaperture fills its cell of the grid. With `mixed`, every other one is half as wide and high.
Array box_table(const Workload& workload, bool mixed) {
  const Shape& shape = workload.shape;
  std::vector<float> table;
  for (uint32_t cell = 0; cell < workload.valid.values.size(); ++cell) {
    if (workload.valid.values[cell] == 0) continue;
    const uint32_t side = mixed && table.size() % 8 != 0 ? std::max(3U, shape.box() / 2) : shape.box();
    for (const uint32_t value :
         {cell % shape.grid * shape.box(), cell / shape.grid * shape.box(), side, side})
      table.push_back(static_cast<float>(value));
  }
  const size_t boxes = table.size() / 4;
  return Array::from({boxes, 4}, std::move(table));
}

// Returns a frame filled with value(x, y), where x and y count from the middle of each subaperture.
Array picture(const Shape& shape, const Array& boxes, ExampleSetting::Picture value) {
  std::vector<float> pixels(size_t{shape.side} * shape.side);
  for (auto box = boxes.values; !box.empty(); box = box.subspan(4)) {
    const auto corner = static_cast<size_t>(box[1]) * shape.side + static_cast<size_t>(box[0]);
    const auto side = static_cast<int>(box[2]);
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x)
        pixels[corner + size_t{shape.side} * y + x] = value(from_middle(x, side), from_middle(y, side));
    }
  }
  return Array::from({shape.side, shape.side}, std::move(pixels));
}

void add_centroider(const Trial::Sensing& sensing, const Workload& workload, const std::string& sensor,
                    Settings& settings) {
  const Array boxes = box_table(workload, sensing.mixed_boxes);
  const std::string key = sensor + ".centroid.";
  settings.set(sensor + ".subapertures", boxes);
  settings.set(key + "threshold", 0.0);
  const Centroider& centroider = centroider_named(sensing.method);
  if (centroider.example == nullptr) return;
  const uint32_t smallest_side_px = workload.shape.box() / (sensing.mixed_boxes ? 2 : 1);
  for (const auto& [name, value] : centroider.example(smallest_side_px)) {
    if (const auto* number = std::get_if<double>(&value)) {
      settings.set(key + name, *number);
    } else {
      settings.set(key + name, picture(workload.shape, boxes, std::get<ExampleSetting::Picture>(value)));
    }
  }
}

// The dark and the threshold are removed, so that denormal pixels reach all of the arithmetic. With a leak of
// 1 and no step limit, a command depends on its frame alone. A bias in the matrix makes a tilt, and only a
// tilt, clip every actuator.
Settings settings_for_inputs(const Trial& trial, const Workload& workload) {
  Settings settings = trial.settings;
  workload.add_to(settings);
  for (const auto& name : settings.names("sensors")) {
    settings.set("sensors." + name + ".frame.dtype", std::string("float32"));
    settings.erase("sensors." + name + ".dark");
    if (!workload.shape.pyramid) add_centroider(trial.inputs.value(), workload, "sensors." + name, settings);
  }
  settings.set("controller.leak", 1.0);
  settings.set("mirrors.dm.limits.step", std::string(kNone));
  const Array& plain = workload.matrices[0];
  const auto bias = static_cast<float>(
      4 / (settings.number("controller.gain") * static_cast<double>(workload.shape.slopes())));
  std::vector<float> values(plain.values.begin(), plain.values.end());
  for (float& value : values) value += bias;
  settings.set("reconstructor.matrix", Array::from(plain.shape, std::move(values)));
  set_equivalent_law(*trial.law, workload.shape, settings);
  return settings;
}

// Checks the first command against the float64 MVM of the loop's slopes. Every later command for this input
// must equal the first bit for bit.
void verify(const Trial& trial, const Array& matrix, const InputTrace& trace, Figures& figures) {
  figures.verified = figures.latency.count;
  if (figures.verified == 0) return;
  std::vector<float> command(trial.shape->actuators);
  std::memcpy(command.data(), trace.command.data(), trace.command.size());
  const double gain = trial.settings.number("controller.gain");
  const bool float16 = trial.float16();
  size_t clipped = 0;
  for (size_t row = 0; row < command.size(); ++row) {
    double sum = 0, scale = 0;
    for (size_t at = 0; at < trace.slopes.size(); ++at) {
      const float element = matrix.values[row * trace.slopes.size() + at];
      const double term = -gain * (float16 ? shortened(element) : element) * trace.slopes[at];
      sum += term;
      scale += std::abs(term);
    }
    const double error = std::abs(command[row] - std::clamp(sum, -1.0, 1.0));
    if (error != 0) figures.error = std::max(figures.error, std::isnan(error) ? INFINITY : error / scale);
    clipped += std::abs(command[row]) == 1 ? 1 : 0;
  }
  figures.wrong =
      figures.error > kTolerance ? figures.verified : std::max(trace.other_slopes, trace.other_commands);
  if (const size_t expected = trace.input == Input::clipping ? command.size() : 0; clipped != expected) {
    throw std::runtime_error(fmt::format("found {} actuators clipped by the {} input, expected {}", clipped,
                                         name_of(trace.input), expected));
  }
}

}  // namespace

std::vector<Row> run_input_trial(const Trial& trial, const Workload& workload, Progress& progress) {
  const KeepOffCores keep_off(trial.engine.realtime.cores);
  const Settings settings = settings_for_inputs(trial, workload);
  const auto loop =
      std::make_unique<DryLoop>(settings, trial.engine, kInputKinds * trial.frames, /*may_sleep=*/false);
  loop->launch();
  loop->start();
  const DryRun run = loop->finish(&progress);
  std::vector<Row> rows;
  for (const InputTrace& trace : run.inputs) {
    rows.push_back({&trial, Figures(trace, run.deadline_ns), name_of(trace.input)});
    verify(trial, settings.array("reconstructor.matrix"), trace, rows.back().figures);
  }
  return rows;
}

}  // namespace aortc::bench
