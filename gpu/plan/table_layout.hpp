// Where each table lies in a bank: the one array of floats that holds all of an engine's changeable values
// except its matrices.
#pragma once

#include <utility>
#include <vector>

#include "gpu/plan/sensor_view.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// Rounds up to a multiple of the 16 bytes that kernels move at a time.
constexpr size_t whole_words(size_t floats) { return (floats + 3) / 4 * 4; }

struct SensorOffsets {
  uint32_t dark, flat, rule, box_rules, images;
};

// Offsets count floats. They depend only on the shape of the Parameters.
class TableLayout {
 public:
  // Places the tables that both engines have.
  explicit TableLayout(const Parameters& parameters) {
    law_ = {.reference = reserve(parameters.slopes()),
            .gain = reserve(parameters.control.outputs()),
            .limit = reserve(parameters.control.outputs())};
    for (const SensorParameters& sensor : parameters.sensors) {
      sensors_.push_back({.dark = reserve(sensor.dark.size()),
                          .flat = reserve(sensor.flat.size()),
                          .rule = reserve(sizeof(SensorRule) / sizeof(float)),
                          .box_rules = reserve(sensor.box_rules.size() * sizeof(BoxRule) / sizeof(float)),
                          .images = reserve(sensor.box_images.size())});
    }
  }

  // Places a further table, and returns its offset.
  uint32_t reserve(size_t floats) {
    return static_cast<uint32_t>(std::exchange(floats_, floats_ + whole_words(floats)));
  }

  size_t floats() const { return floats_; }
  const LawOffsets& law() const { return law_; }
  const SensorOffsets& sensor(size_t number) const { return sensors_[number]; }

 private:
  size_t floats_ = 0;
  LawOffsets law_{};
  std::vector<SensorOffsets> sensors_;
};

}  // namespace aortc
