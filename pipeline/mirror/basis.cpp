#include "pipeline/mirror/basis.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {
namespace {

constexpr std::string_view kModesKey = "reconstructor.modes_to_commands";

Array transposed(std::span<const float> rows, size_t columns, std::string source) {
  const size_t count = rows.size() / columns;
  std::vector<float> values(rows.size());
  for (size_t at = 0; at < rows.size(); ++at) values[at % columns * count + at / columns] = rows[at];
  return Array::from({columns, count}, std::move(values), std::move(source));
}

}  // namespace

Array configured_basis(const Settings& settings) {
  const auto mirrors = settings.names("mirrors");
  size_t actuators = 0;
  for (const std::string& name : mirrors) actuators += settings.integer("mirrors." + name + ".actuators");
  std::optional<ActuatorMap> map;
  if (mirrors.size() == 1 && settings.has("mirrors." + mirrors[0] + ".map"))
    map.emplace(settings, "mirrors." + mirrors[0]);

  const auto mode_count = [&](const ArrayShape& shape) {
    const auto columns = column_count(shape, actuators);
    return columns || !map ? columns : stack_length(shape, {map->height(), map->width()});
  };
  const std::string cube = map ? fmt::format(" or (modes, {}, {})", map->height(), map->width()) : "";
  const Array given = settings.array(
      kModesKey,
      {.fits = [&](const ArrayShape& shape) { return mode_count(shape).value_or(SIZE_MAX) <= kMaxModes; },
       .text = fmt::format("shape ({}, modes) as (actuators of all mirrors, modes){}, with at most {} modes",
                           actuators, cube, kMaxModes),
       .is_stack = map.has_value()});
  if (map && settings.holds_array(kModesKey) && !column_count(given.shape, actuators))
    return transposed(map->gather(kModesKey, given, 0), actuators, given.source);
  return settings.matrix(kModesKey, actuators, mode_count(given.shape).value_or(1),
                         "(actuators of all mirrors, modes)");
}

Array basis_from_file(const std::filesystem::path& name, Settings settings) {
  settings.set_file(kModesKey, name, {});
  try {
    return configured_basis(settings);
  } catch (const InputError& error) {
    if (error.key() != kModesKey) throw;
    throw InputError({}, {},
                     std::string_view(error.what()).substr(kModesKey.size() + 2));  // the user set no key
  }
}

}  // namespace aortc
