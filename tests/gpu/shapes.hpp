// Loops of many shapes and the devices to plan them for, made without compiling settings or filling matrices.
#pragma once

#include <string>
#include <vector>

#include "gpu/plan/plan.hpp"

namespace aortc::test {

// A square Shack-Hartmann sensor, with those boxes of a grid that lie in a disc. Every third box is a pixel
// smaller where `uneven`.
inline SensorParameters disc_sensor(uint32_t side_px, uint32_t grid, bool uneven = false) {
  SensorParameters sensor{.frame = {side_px, side_px}};
  const auto pitch = static_cast<uint16_t>(side_px / grid);
  for (uint32_t y = 0; y < grid; ++y) {
    for (uint32_t x = 0; x < grid; ++x) {
      const int dx = static_cast<int>(2 * x + 1 - grid), dy = static_cast<int>(2 * y + 1 - grid);
      if (dx * dx + dy * dy > static_cast<int>(grid * grid)) continue;
      const auto size = static_cast<uint16_t>(uneven && sensor.boxes.size() % 3 == 0 ? pitch - 1 : pitch);
      sensor.boxes.push_back(
          {static_cast<uint16_t>(x * pitch), static_cast<uint16_t>(y * pitch), size, size});
    }
  }
  sensor.dark.resize(sensor.frame.pixels() + kSparePixels);
  sensor.flat = sensor.dark;
  sensor.box_rules.resize(sensor.boxes.size());
  sensor.reference.resize(2 * sensor.boxes.size());
  return sensor;
}

// The camera sends the last pixel first.
inline SensorParameters reversed(SensorParameters sensor) {
  for (auto place = static_cast<uint32_t>(sensor.frame.pixels()); place-- > 0;)
    sensor.pixel_order.push_back(place);
  return sensor;
}

inline SensorParameters point_sensor(uint32_t side_px) {
  SensorParameters sensor{.type = SensorType::intensities, .frame = {side_px, side_px}};
  for (uint32_t at = 0; at < sensor.frame.pixels(); at += 2) sensor.points.push_back(at);
  sensor.dark.resize(sensor.frame.pixels() + kSparePixels);
  sensor.flat = sensor.dark;
  sensor.reference.resize(sensor.points.size());
  return sensor;
}

// Pupils of `pupil_px` fill the corners of the frame, and every pixel of them is valid.
inline SensorParameters pyramid_sensor(uint32_t side_px, uint16_t pupil_px) {
  SensorParameters sensor{.type = SensorType::pyramid, .frame = {side_px, side_px}};
  const auto far = static_cast<uint16_t>(side_px - pupil_px);
  sensor.pupils = {{0, 0, pupil_px, pupil_px},
                   {far, 0, pupil_px, pupil_px},
                   {0, far, pupil_px, pupil_px},
                   {far, far, pupil_px, pupil_px}};
  for (uint32_t at = 0; at < uint32_t{pupil_px} * pupil_px; ++at)
    sensor.points.push_back(at / pupil_px * side_px + at % pupil_px);
  sensor.dark.resize(sensor.frame.pixels() + kSparePixels);
  sensor.flat = sensor.dark;
  sensor.reference.resize(2 * sensor.points.size());
  return sensor;
}

struct LawSizes {
  size_t outputs = 0, states = 0, mapped = 0;
  Precision precision = Precision::float32;
};

// A plan reads only a matrix's shape, so one value stands for all of them.
inline Array shape_only(size_t rows, size_t columns) {
  static const float value = 0;
  return {.shape = {rows, columns}, .values = {&value, 1}};
}

inline Parameters loop_of(std::vector<SensorParameters> sensors, const LawSizes& law) {
  Parameters parameters;
  for (SensorParameters& sensor : sensors) {
    const auto first = static_cast<uint32_t>(parameters.slopes());
    sensor.layout = {
        first,
        first + static_cast<uint32_t>(sensor.pupils.empty() ? sensor.boxes.size() : sensor.points.size()), 1};
    parameters.reference.insert(parameters.reference.end(), sensor.reference.begin(), sensor.reference.end());
    parameters.sensors.push_back(std::move(sensor));
  }
  if (law.outputs == 0) return parameters;
  parameters.mirrors.push_back({.actuators = law.mapped > 0 ? law.mapped : law.outputs});
  ControlParameters& control = parameters.control;
  control.matrix = shape_only(law.outputs + law.states, parameters.slopes() + law.states);
  control.precision = law.precision;
  control.gain = control.limit = std::vector<float>(law.outputs, 1);
  control.states = law.states;
  if (law.states > 0) control.tracking.matrix = shape_only(law.states, law.outputs);
  if (law.mapped > 0) {
    control.modes_to_commands = shape_only(law.mapped, law.outputs);
    control.commands_to_modes.matrix = shape_only(law.outputs, law.mapped);
  }
  return parameters;
}

inline constexpr resident::DeviceFigures kH100{132, 227 * 1024 - resident::kFixedSharedBytes, 50 << 20};

// A plan, with the layout of the tables that it has added to.
struct Planned {
  Planned(const Parameters& parameters, const resident::DeviceFigures& device = kH100,
          const ResidentOptions& options = {})
      : tables(parameters), plan(parameters, device, options, tables) {}

  TableLayout tables;
  resident::Plan plan;
};

}  // namespace aortc::test
