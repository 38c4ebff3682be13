#include "simulator/night.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/yaml_tree.hpp"

namespace aortc::sim {
namespace {

constexpr size_t kMaxScriptBytes = 1'000'000;
constexpr const char* kExampleStep = "{at_s: 10, over_s: 20, photons: 5}";

struct Quantity {
  std::string_view key;
  Track Night::*track;
  Range range;
};

constexpr std::array kQuantities{
    Quantity{"seeing", &Night::seeing_arcsec, kSeeingRange},
    Quantity{"wind", &Night::wind_m_s, kWindRange},
    Quantity{"photons", &Night::photons, kPhotonsRange},
    Quantity{"vibration_um", &Night::vibration_um, kVibrationUmRange},
    Quantity{"vibration_hz", &Night::vibration_hz, kVibrationHzRange},
    Quantity{"delay_frames", &Night::delay_frames, kDelayRange},
    Quantity{"shift_pitches", &Night::shift_pitches, kShiftRange},
};

struct Move {
  const Quantity* quantity;
  double target;
  int line;
};

struct ScriptStep {
  double at_s = 0;
  double over_s = 0;
  std::vector<Move> moves;
};

std::string quantity_keys() {
  std::string keys;
  for (const Quantity& quantity : kQuantities)
    keys += fmt::format("{}{}", keys.empty() ? "" : ", ", quantity.key);
  return keys;
}

double number_in(const YamlChild& field, Range range, const YamlSource& source) {
  const std::optional<double> number = parse_number(field.node->text);
  if (number && *number >= range.min && *number <= range.max) return *number;
  throw InputError(source.origin(field.line), field.key,
                   fmt::format("found {}, expected a number from {} to {}", field.node->description(),
                               range.min, range.max));
}

ScriptStep step_from(const YamlChild& item, const YamlSource& source) {
  const auto refusal = [&](const std::string& problem) {
    return InputError(source.origin(item.line), "", problem);
  };
  if (item.node->type != YamlNode::Type::mapping)
    throw refusal(
        fmt::format("found {}, expected a step such as {}", item.node->description(), kExampleStep));

  ScriptStep step;
  bool has_time = false;
  for (const YamlChild& field : item.node->children) {
    const auto quantity = std::ranges::find(kQuantities, field.key, &Quantity::key);
    if (quantity != kQuantities.end()) {
      step.moves.push_back({&*quantity, number_in(field, quantity->range, source), field.line});
    } else if (field.key == "at_s") {
      step.at_s = number_in(field, {0, kLongestRunS}, source);
      has_time = true;
    } else if (field.key == "over_s") {
      step.over_s = number_in(field, {0, kLongestRunS}, source);
    } else {
      throw InputError(
          source.origin(field.line), "",
          fmt::format("found the key {}, expected at_s, over_s, {}", excerpt(field.key), quantity_keys()));
    }
  }
  if (!has_time) throw refusal("found a step without at_s, expected the simulated time at which it begins");
  if (step.moves.empty())
    throw refusal("found a step that changes nothing, expected any of " + quantity_keys());
  return step;
}

std::vector<ScriptStep> read_script(const YamlSource& source) {
  const YamlNode root = parse_yaml(read_text_file(source.name, kMaxScriptBytes), source);
  if (root.type != YamlNode::Type::list) {
    throw InputError(
        source.origin(root.children.empty() ? 1 : root.children[0].line), "",
        fmt::format("found {}, expected a list of steps such as - {}", root.description(), kExampleStep));
  }
  std::vector<ScriptStep> steps;
  for (const YamlChild& item : root.children) steps.push_back(step_from(item, source));
  std::ranges::stable_sort(steps, {}, &ScriptStep::at_s);
  return steps;
}

std::string describe_step(const ScriptStep& step) {
  std::string text;
  for (const Move& move : step.moves)
    text += fmt::format("{}{} to {}", text.empty() ? "" : ", ", move.quantity->key, move.target);
  return step.over_s > 0 ? fmt::format("{}, over {} s", text, step.over_s) : text;
}

}  // namespace

Night::Night(const Conditions& conditions)
    : seeing_arcsec(conditions.weather.seeing_arcsec),
      wind_m_s(conditions.weather.wind_m_s),
      photons(conditions.photons, Track::Scale::logarithmic),
      vibration_um(conditions.vibration_um),
      vibration_hz(conditions.vibration_hz),
      delay_frames(conditions.delay_frames),
      shift_pitches(conditions.shift_pitches) {
  if (conditions.script_file.empty()) return;
  const YamlSource source{.name = conditions.script_file, .is_file = true};
  for (const ScriptStep& step : read_script(source)) {
    for (const auto& [quantity, target, line] : step.moves) {
      Track& track = this->*quantity->track;
      if (&track == &photons && step.over_s > 0 && std::min(track.at(step.at_s), target) == 0) {
        throw InputError(
            source.origin(line), quantity->key,
            "found a gradual change from or to 0, expected more than 0 at both ends, or no over_s");
      }
      track.move(step.at_s, step.over_s, target);
    }
    steps.push_back({step.at_s, describe_step(step)});
  }
}

}  // namespace aortc::sim
