#include "bench/workload.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "base/error.hpp"

namespace aortc::bench {
namespace {

constexpr Shape kShapes[] = {
    {"small", false, 1, 80, 20, 304, 349, 2000},    {"xao", false, 1, 240, 40, 1240, 1377, 3000},
    {"elt", false, 1, 800, 80, 4616, 5316, 1000},   {"pyramid", true, 1, 240, 96, 7232, 5316, 1000},
    {"mcao", false, 6, 480, 60, 2828, 7600, 800},   {"laser", false, 1, 800, 80, 4616, 5316, 1000, true},
    {"classic", false, 1, 352, 16, 188, 277, 1000},
};

std::vector<float> uniform(size_t count, float low, float high, std::mt19937& random) {
  std::vector<float> values(count);
  std::ranges::generate(values, std::bind(std::uniform_real_distribution(low, high), std::ref(random)));
  return values;
}

Array points_nearest_centre(const Shape& shape) {
  std::vector<size_t> cells(size_t{shape.grid} * shape.grid);
  std::iota(cells.begin(), cells.end(), 0);
  const double centre = (shape.grid - 1) / 2.0;
  std::ranges::stable_sort(cells, {}, [&](size_t cell) {
    const size_t row = cell / shape.grid;
    return std::pow(static_cast<double>(cell % shape.grid) - centre, 2) +
           std::pow(static_cast<double>(row) - centre, 2);
  });
  std::vector<float> valid(cells.size());
  for (const size_t cell : std::span(cells).first(shape.points)) valid[cell] = 1;
  return Array::from({shape.grid, shape.grid}, std::move(valid));
}

// A spot in each box, up to a pixel off centre, on the dark and on noise that straddles the threshold.
std::vector<uint16_t> draw_spots(const Shape& shape, const Array& dark, std::mt19937& random) {
  constexpr float kPeak = 2000;
  const float centre = static_cast<float>(shape.box() - 1) / 2;
  const auto spots = uniform(size_t{2} * shape.grid * shape.grid, centre - 1, centre + 1, random);
  const auto noise = uniform(dark.values.size(), 0, 2 * kThreshold, random);
  std::vector<uint16_t> pixels(dark.values.size());
  for (size_t at = 0; at < pixels.size(); ++at) {
    const size_t x = at % shape.side;
    const size_t y = at / shape.side;
    const size_t cell = y / shape.box() * shape.grid + x / shape.box();
    const float dx = static_cast<float>(x % shape.box()) - spots[2 * cell];
    const float dy = static_cast<float>(y % shape.box()) - spots[2 * cell + 1];
    pixels[at] = static_cast<uint16_t>(dark.values[at] + noise[at] + kPeak * std::exp(-dx * dx - dy * dy));
  }
  return pixels;
}

// Light that differs from pixel to pixel, and so between a pyramid's pupils.
std::vector<uint16_t> draw_speckles(const Array& dark, std::mt19937& random) {
  const auto light = uniform(dark.values.size(), 200, 800, random);
  std::vector<uint16_t> pixels(light.size());
  for (size_t at = 0; at < pixels.size(); ++at)
    pixels[at] = static_cast<uint16_t>(dark.values[at] + light[at]);
  return pixels;
}

// The matrix is so weak that even one input repeated for ever leaves the commands within a third of their
// limits. A clamped command would hide a wrong MVM.
Array draw_matrix(const Shape& shape, std::mt19937& random) {
  // Knuth's constants. This fills a gigabyte several times faster than `uniform`.
  std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> bits(random());
  const float per_unit = 4e-3F / std::sqrt(static_cast<float>(shape.slopes())) / 0x1p31F;
  std::vector<float> values(shape.actuators * shape.slopes());
  for (float& value : values) value = per_unit * static_cast<float>(static_cast<int32_t>(bits() >> 32));
  return Array::from({shape.actuators, shape.slopes()}, std::move(values));
}

std::string sensor_name(size_t sensor) { return sensor == 0 ? "wfs" : fmt::format("wfs{}", sensor + 1); }

void add_sensor(const Shape& shape, const std::string& name, Settings& settings) {
  const std::string key = "sensors." + name;
  settings.add_entry("sensors", name);
  if (shape.pyramid) settings.set(key + ".type", std::string("pyramid"));
  settings.set(key + ".frame.width", static_cast<double>(shape.side));
  settings.set(key + ".frame.height", static_cast<double>(shape.side));
  if (shape.pyramid) {
    const auto low = static_cast<float>(shape.pupil_origin(0));
    const auto high = static_cast<float>(shape.pupil_origin(1));
    settings.set(key + ".pupils.origins", Array::from({4, 2}, {low, low, high, low, low, high, high, high}));
    settings.set(key + ".pupils.size", static_cast<double>(shape.grid));
    return;
  }
  const auto both = [](double value) { return std::vector{value, value}; };
  settings.set(key + ".subapertures.grid", both(shape.grid));
  settings.set(key + ".subapertures.pitch", both(shape.box()));
  settings.set(key + ".subapertures.size", both(shape.box()));
  settings.set(key + ".centroid.threshold", kThreshold);
  if (!shape.correlates) return;
  settings.set(key + ".centroid.method", std::string("correlation"));
  settings.set(key + ".centroid.search", double{kSearchPx});
  settings.set(key + ".centroid.image", centred_spot(shape));
}

}  // namespace

Array centred_spot(const Shape& shape) {
  const float centre = static_cast<float>(shape.box() - 1) / 2;
  std::vector<float> pixels;
  for (uint32_t y = 0; y < shape.box(); ++y) {
    for (uint32_t x = 0; x < shape.box(); ++x) {
      const float dx = static_cast<float>(x) - centre, dy = static_cast<float>(y) - centre;
      pixels.push_back(std::exp(-dx * dx - dy * dy));
    }
  }
  return Array::from({shape.box(), shape.box()}, std::move(pixels));
}

std::vector<std::string_view> shape_names() {
  std::vector<std::string_view> names;
  for (const Shape& shape : kShapes) names.push_back(shape.name);
  return names;
}

const Shape& shape_named(std::string_view name) {
  if (const auto* shape = std::ranges::find(kShapes, name, &Shape::name); shape != std::end(kShapes)) {
    return *shape;
  }
  throw InputError(
      "--shape", "",
      fmt::format("found {}, expected small, xao, elt, pyramid, mcao, laser or classic", excerpt(name)));
}

Settings settings_for(const Shape& shape) {
  Settings settings;
  settings.set("name", std::string("bench"));
  settings.set("rate_hz", shape.rate_hz);
  settings.set("start", std::string("closed"));
  for (size_t sensor = 0; sensor < shape.sensors; ++sensor) add_sensor(shape, sensor_name(sensor), settings);
  settings.set("controller.gain", 0.4);
  settings.set("controller.leak", 0.01);
  settings.add_entry("mirrors", "dm");
  settings.set("mirrors.dm.actuators", static_cast<double>(shape.actuators));
  settings.set("mirrors.dm.limits.min", -1.0);
  settings.set("mirrors.dm.limits.max", 1.0);
  settings.set("mirrors.dm.limits.step", 0.1);
  settings.set("safety.ramp_s", 0.0);
  // The safety checks stay on, so that their cost is measured. Their limits are so wide that neither a stall
  // nor random frames can end the run.
  settings.set("safety.frame_timeout_s", 3600.0);
  settings.set("safety.slow_mirror_s", 3600.0);
  settings.set("safety.stale_periods", 1e6);
  settings.set("safety.max_swinging", 1.0);
  settings.set("safety.max_growth", 1e6);
  return settings;
}

Workload::Workload(const Shape& wanted, size_t matrix_count)
    : shape(wanted), valid(points_nearest_centre(shape)) {
  std::mt19937 random(shape.grid);
  dark = Array::from({shape.side, shape.side}, uniform(size_t{shape.side} * shape.side, 90, 110, random));
  while (inputs.size() < shape.sensors * kInputs) {
    inputs.push_back(shape.pyramid ? draw_speckles(dark, random) : draw_spots(shape, dark, random));
  }
  while (matrices.size() < matrix_count) matrices.push_back(draw_matrix(shape, random));
}

void Workload::add_to(Settings& settings) const {
  for (size_t sensor = 0; sensor < shape.sensors; ++sensor) {
    const std::string key = "sensors." + sensor_name(sensor);
    settings.set(key + (shape.pyramid ? ".pupils.valid" : ".subapertures.valid"), valid);
    if (!settings.has(key + ".dark")) settings.set(key + ".dark", dark);
  }
  if (!settings.has("reconstructor.matrix")) settings.set("reconstructor.matrix", matrices[0]);
}

}  // namespace aortc::bench
