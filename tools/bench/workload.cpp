#include "tools/bench/workload.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "config/error.hpp"

namespace aortc::bench {
namespace {

constexpr Shape kShapes[] = {
    {"small", 20, 4, 608, 349, 2000},
    {"xao", 40, 6, 2480, 1377, 3000},
    {"elt", 80, 10, 9232, 5316, 1000},
};

std::vector<float> uniform(size_t count, float low, float high, std::mt19937& random) {
  std::vector<float> values(count);
  std::ranges::generate(values, std::bind(std::uniform_real_distribution(low, high), std::ref(random)));
  return values;
}

Array boxes_nearest_centre(const Shape& shape) {
  std::vector<size_t> cells(size_t{shape.grid} * shape.grid);
  std::iota(cells.begin(), cells.end(), 0);
  const double centre = (shape.grid - 1) / 2.0;
  std::ranges::stable_sort(cells, {}, [&](size_t cell) {
    const size_t row = cell / shape.grid;
    return std::pow(static_cast<double>(cell % shape.grid) - centre, 2) +
           std::pow(static_cast<double>(row) - centre, 2);
  });
  std::vector<float> valid(cells.size());
  for (const size_t cell : std::span(cells).first(shape.slopes / 2)) valid[cell] = 1;
  return Array::from({shape.grid, shape.grid}, std::move(valid));
}

// A spot in each box, up to a pixel off centre, on the dark and on noise that straddles the threshold.
std::vector<uint16_t> draw_frame(const Shape& shape, const Array& dark, std::mt19937& random) {
  constexpr float kPeak = 2000;
  const float centre = static_cast<float>(shape.box - 1) / 2;
  const auto spots = uniform(size_t{2} * shape.grid * shape.grid, centre - 1, centre + 1, random);
  const auto noise = uniform(dark.values.size(), 0, 2 * kThreshold, random);
  std::vector<uint16_t> pixels(dark.values.size());
  for (size_t at = 0; at < pixels.size(); ++at) {
    const size_t x = at % shape.side();
    const size_t y = at / shape.side();
    const size_t cell = y / shape.box * shape.grid + x / shape.box;
    const float dx = static_cast<float>(x % shape.box) - spots[2 * cell];
    const float dy = static_cast<float>(y % shape.box) - spots[2 * cell + 1];
    pixels[at] = static_cast<uint16_t>(dark.values[at] + noise[at] + kPeak * std::exp(-dx * dx - dy * dy));
  }
  return pixels;
}

// So weak that even one input repeated for ever leaves the commands within a third of their limits: a
// clamped command would hide a wrong product.
Array draw_matrix(const Shape& shape, std::mt19937& random) {
  const float largest = 4e-3F / std::sqrt(static_cast<float>(shape.slopes));
  return Array::from({shape.actuators, shape.slopes},
                     uniform(shape.actuators * shape.slopes, -largest, largest, random));
}

}  // namespace

const Shape& shape_named(std::string_view name) {
  if (const auto* shape = std::ranges::find(kShapes, name, &Shape::name); shape != std::end(kShapes)) {
    return *shape;
  }
  const char* why = name == "pyramid" ? ", which needs a pyramid sensor that does not exist yet"
                    : name == "mcao"  ? ", which needs support for several sensors that does not exist yet"
                                      : "";
  throw InputError("--shape", "", fmt::format("found {}{}, expected small, xao or elt", excerpt(name), why));
}

Settings settings_for(const Shape& shape) {
  const auto both = [](double value) { return std::vector{value, value}; };
  Settings settings;
  settings.set("name", std::string("bench"));
  settings.set("rate_hz", shape.rate_hz);
  settings.set("start", std::string("closed"));
  settings.add_entry("sensors", "wfs");
  settings.set("sensors.wfs.frame.width", static_cast<double>(shape.side()));
  settings.set("sensors.wfs.frame.height", static_cast<double>(shape.side()));
  settings.set("sensors.wfs.subapertures.grid", both(shape.grid));
  settings.set("sensors.wfs.subapertures.pitch", both(shape.box));
  settings.set("sensors.wfs.subapertures.size", both(shape.box));
  settings.set("sensors.wfs.centroid.threshold", kThreshold);
  settings.set("controller.gain", 0.4);
  settings.set("controller.leak", 0.01);
  settings.add_entry("mirrors", "dm");
  settings.set("mirrors.dm.actuators", static_cast<double>(shape.actuators));
  settings.set("mirrors.dm.limits.min", -1.0);
  settings.set("mirrors.dm.limits.max", 1.0);
  settings.set("mirrors.dm.limits.step", 0.1);
  settings.set("safety.ramp_s", 0.0);
  settings.set("safety.frame_timeout_s", 3600.0);  // a stall is to be measured, and not to end in a hold
  return settings;
}

Workload::Workload(const Shape& wanted, size_t matrix_count)
    : shape(wanted), valid(boxes_nearest_centre(shape)) {
  std::mt19937 random(shape.grid);
  dark = Array::from({shape.side(), shape.side()},
                     uniform(size_t{shape.side()} * shape.side(), 90, 110, random));
  while (inputs.size() < kInputs) inputs.push_back(draw_frame(shape, dark, random));
  while (matrices.size() < matrix_count) matrices.push_back(draw_matrix(shape, random));
}

void Workload::add_to(Settings& settings) const {
  settings.set("sensors.wfs.subapertures.valid", valid);
  if (!settings.has("sensors.wfs.dark")) settings.set("sensors.wfs.dark", dark);
  if (!settings.has("reconstructor.matrix")) settings.set("reconstructor.matrix", matrices[0]);
}

}  // namespace aortc::bench
