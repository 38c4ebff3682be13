#include "calibration/feedback/probe.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "formats/arrays/array_reader.hpp"
#include "pipeline/control/control_law.hpp"
#include "pipeline/mirror/basis.hpp"

namespace aortc::calibration::feedback {
namespace {

constexpr std::string_view kBasis = "reconstructor.modes_to_commands";

size_t count_actuators(const Settings& settings) {
  size_t actuators = 0;
  for (const std::string& name : settings.names("mirrors"))
    actuators += settings.integer("mirrors." + name + ".actuators");
  return actuators;
}

std::vector<float> read_shape(const std::string& file, size_t actuators) {
  const Array array = read_array(
      file, one_of_shapes({{actuators}},
                          fmt::format("({},), a value for each actuator of all mirrors", actuators)));
  return {array.values.begin(), array.values.end()};
}

// Applies the control matrix to equal slopes, since any output of the matrix is a shape that the loop
// controls. For a gradient sensor the result is a tilt.
std::vector<float> answer_to_equal_slopes(const Settings& settings, size_t actuators) {
  if (const ControlLaw& law = configured_control_law(settings); law.has_states())
    throw InputError("--shape", "",
                     fmt::format("found none, expected one for a {} law without a basis", law.name));
  const Array matrix = settings.array("reconstructor.matrix");
  const size_t slopes = matrix.values.size() / actuators;
  std::vector<float> shape(actuators);
  double shape_power = 0, matrix_power = 0;
  for (size_t actuator = 0; actuator < actuators; ++actuator) {
    const auto row = matrix.values.subspan(actuator * slopes, slopes);
    shape[actuator] = static_cast<float>(std::accumulate(row.begin(), row.end(), 0.0));
    shape_power += double{shape[actuator]} * shape[actuator];
    for (const double value : row) matrix_power += value * value;
  }
  constexpr double kRounding = 1e-6;
  if (shape_power <= kRounding * matrix_power)
    throw InputError("--shape", "", "found none, expected one since the matrix ignores equal slopes");
  return shape;
}

}  // namespace

size_t count_modes(const Settings& settings) {
  return settings.has(kBasis) ? configured_basis(settings).shape[1] : 0;
}

Probe::Probe(const Settings& settings, std::optional<size_t> wanted_mode, const std::string& shape_file)
    : mirrors(compile_mirrors(settings)) {
  const size_t actuators = count_actuators(settings);
  if (settings.has(kBasis)) {
    if (!shape_file.empty())
      throw InputError("--shape", "", "found a loop with a basis, expected --mode for that");
    choose_mode(settings, wanted_mode);
  } else {
    if (wanted_mode)
      throw InputError("--mode", "", "found a loop without a basis, expected --shape for that");
    shape =
        shape_file.empty() ? answer_to_equal_slopes(settings, actuators) : read_shape(shape_file, actuators);
    outputs = actuators;
  }

  for (const MirrorParameters& mirror : mirrors) mirror.coupling.apply(mirror.part_of(shape));
  const auto largest = std::ranges::max_element(shape, {}, [](float value) { return std::abs(value); });
  output = mode.value_or(largest - shape.begin());
  const float peak = std::abs(*largest);
  mode_peak = peak;
  for (const MirrorParameters& mirror : mirrors) {
    for (size_t at = 0; at < mirror.actuators; ++at) {
      float& value = shape[mirror.first + at];
      if (value == 0) continue;
      value /= peak;
      if (mirror.min[at] < mirror.max[at])
        moved_.push_back({mirror.first + at, mirror.min[at], mirror.max[at], mirror.step[at]});
    }
  }
  if (moved_.empty())
    throw InputError(mode ? "--mode" : "--shape", "", "found no live actuator in it, expected at least one");
}

void Probe::choose_mode(const Settings& settings, std::optional<size_t> wanted_mode) {
  outputs = count_modes(settings);
  if (wanted_mode && *wanted_mode >= outputs)
    throw InputError("--mode", "", fmt::format("found {}, expected 0 to {}", *wanted_mode, outputs - 1));
  size_t chosen = wanted_mode.value_or(0);
  if (settings.has("controller.gain")) {
    const auto gains = settings.vector("controller.gain", outputs, "mode");
    while (!wanted_mode && gains[chosen] == 0 && chosen + 1 < outputs) ++chosen;
    if (gains[chosen] == 0)
      throw InputError("", "controller.gain",
                       fmt::format("found 0 at mode {}, expected a mode that the loop controls", chosen));
  }
  mode = chosen;
  const Array basis = configured_basis(settings);
  for (size_t at = chosen; at < basis.values.size(); at += outputs) shape.push_back(basis.values[at]);
}

double Probe::room(std::span<const float> commands, double largest_step) const {
  double room = INFINITY;
  for (const Moved& moved : moved_) {
    const double command = commands[moved.actuator];
    const double free = std::min({moved.max - command, command - moved.min, moved.step / largest_step});
    room = std::min(room, free / std::abs(shape[moved.actuator]));
  }
  for (const MirrorParameters& mirror : mirrors) {
    const auto own_shape = mirror.part_of(shape);
    const auto own_commands = mirror.part_of(commands);
    for (const auto& [one, other] : mirror.neighbour.pairs) {
      const double free = mirror.neighbour.largest - std::abs(own_commands[one] - own_commands[other]);
      if (own_shape[one] != own_shape[other])
        room = std::min(room, free / std::abs(own_shape[one] - own_shape[other]));
    }
  }
  return std::max(room, 0.0);
}

double Probe::stroke() const {
  double narrowest = INFINITY;
  for (const Moved& moved : moved_) narrowest = std::min(narrowest, moved.max - moved.min);
  return narrowest;
}

bool Probe::is_limited(std::span<const float> commands, std::span<const float> commands_before) const {
  constexpr double kNearlyAll = 0.999;
  // One pair at the neighbour limit holds back all of its mirror.
  for (const MirrorParameters& mirror : mirrors) {
    if (std::ranges::all_of(mirror.part_of(shape), [](float value) { return value == 0; })) continue;
    const auto own = mirror.part_of(commands);
    for (const auto& [one, other] : mirror.neighbour.pairs) {
      if (std::abs(own[one] - own[other]) >= kNearlyAll * mirror.neighbour.largest) return true;
    }
  }
  return std::ranges::any_of(moved_, [&](const Moved& moved) {
    const double command = commands[moved.actuator];
    return command <= moved.min || command >= moved.max ||
           std::abs(command - commands_before[moved.actuator]) >= kNearlyAll * moved.step;
  });
}

double Probe::share_of(std::span<const float> commands) const {
  double overlap = 0, power = 0;
  for (const Moved& moved : moved_) {
    const double value = shape[moved.actuator];
    overlap += value * commands[moved.actuator];
    power += value * value;
  }
  return overlap / power;
}

}  // namespace aortc::calibration::feedback
