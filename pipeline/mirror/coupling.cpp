#include "pipeline/mirror/coupling.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "config/settings.hpp"
#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {
namespace {

float saturating_float(double value) {
  return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

}  // namespace

Coupling::Coupling(const Settings& settings, const std::string& key, const ActuatorMap& map)
    : remove_piston_(settings.flag(key + ".remove_piston")) {
  const auto dead = map.shape(key + ".dead");
  for (uint32_t at = 0; at < dead.size(); ++at) {
    if (dead[at] != 0 || (map.given() && map.pixels()[at] == ActuatorMap::kNowhere)) dead_.push_back(at);
  }
  if (dead_.size() == dead.size())
    settings.fail(key + ".dead",
                  "found every actuator dead, expected a mask that is non-zero only at the dead ones");
  if (settings.has(key + ".slaves")) read_slaves(settings, key, dead.size());
}

void Coupling::read_slaves(const Settings& settings, const std::string& key, size_t actuators) {
  const auto refuse = [&](const std::string& problem) { settings.fail(key + ".slaves", problem); };
  constexpr size_t kMostRows = 1 << 20;
  const WantedShape rows{
      [](const ArrayShape& shape) { return stack_length(shape, {3}).value_or(SIZE_MAX) <= kMostRows; },
      "rows of [slave, master, weight]", 3 * kMostRows};
  const Array table = settings.array(key + ".slaves", rows);
  if (!settings.holds_array(key + ".slaves")) refuse("found one number, expected " + rows.text);
  const auto actuator_at = [&](size_t position) {
    const float number = table.values[position];
    if (number < 0 || number >= static_cast<float>(actuators) || number != std::floor(number)) {
      refuse(fmt::format("found {} in row {}, expected an actuator from 0 to {}", number, position / 3,
                         actuators - 1));
    }
    return static_cast<uint32_t>(number);
  };
  for (size_t at = 0; at < table.values.size(); at += 3)
    slaves_.push_back({actuator_at(at), actuator_at(at + 1), table.values[at + 2]});
  std::ranges::stable_sort(slaves_, {}, &Slave::slave);
  for (const Slave& row : slaves_) {
    if (std::ranges::binary_search(slaves_, row.master, {}, &Slave::slave)) {
      refuse(fmt::format("found actuator {} slaved to {}, which is itself a slave; expected a free master",
                         row.slave, row.master));
    }
    if (std::ranges::binary_search(dead_, row.slave)) {
      refuse(fmt::format("found actuator {} both slaved and dead by {}.dead or the map, expected only one",
                         row.slave, key));
    }
  }
}

void Coupling::apply(std::span<float> departure) const noexcept {
  for (const uint32_t at : dead_) departure[at] = 0;
  apply_slaving(departure);
  if (!remove_piston_) return;
  double sum = 0;
  for (const float value : departure) sum += value;
  const double piston = sum / static_cast<double>(departure.size() - dead_.size());
  for (float& value : departure) value = saturating_float(value - piston);
  for (const uint32_t at : dead_) departure[at] = 0;
}

void Coupling::apply_slaving(std::span<float> shape) const noexcept {
  for (auto row = slaves_.begin(); row != slaves_.end();) {
    const uint32_t slave = row->slave;
    double sum = 0;
    for (; row != slaves_.end() && row->slave == slave; ++row)
      sum += double{row->weight} * shape[row->master];
    shape[slave] = saturating_float(sum);
  }
}

}  // namespace aortc
