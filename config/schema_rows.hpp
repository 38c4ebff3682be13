// Shorthands for the files that define the schema's rows, and the groups of rows that they export.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "config/engines.hpp"
#include "config/schema.hpp"

namespace aortc::rows {

using enum Kind;
using enum Change;

inline constexpr double kAny = std::numeric_limits<float>::max();
inline constexpr double kMaxCount = std::numeric_limits<int32_t>::max();

// The choices of `engine`, as a string that ends in a zero.
inline constexpr auto kEngineChoices = [] {
  std::array<char, 128> text{};
  auto* end = std::copy(kAutoEngine.begin(), kAutoEngine.end(), text.data());
  for (const EngineSpec& engine : kEngines) {
    *end++ = '|';
    end = std::copy(engine.name.begin(), engine.name.end(), end);
  }
  return text;
}();

constexpr KeySpec one_of(std::string_view key, Change change, std::string_view choices,
                         std::string_view fallback, std::string_view help) {
  return {
      .path = key, .kind = choice, .change = change, .fallback = fallback, .help = help, .choices = choices};
}

constexpr KeySpec limit(std::string_view key, Rounding inward, double min, std::string_view help) {
  return {.path = key, .kind = array, .change = any_time, .help = help, .min = min, .rounding = inward};
}

constexpr KeySpec whole_pair(std::string_view key, std::string_view help) {
  return {.path = key,
          .kind = pair,
          .change = while_open,
          .help = help,
          .min = 1,
          .max = kMaxFrameSide,
          .whole = true};
}

// How a sensor's pixels become slopes.
std::span<const KeySpec> sensor_rows();
// The reconstructor and the controller.
std::span<const KeySpec> control_rows();
// The mirrors and the offloads.
std::vector<KeySpec> command_rows();

std::vector<KeySpec> joined(std::initializer_list<std::span<const KeySpec>> parts);
// Collects the groups again, after the link keys have changed.
void rebuild_schema();

}  // namespace aortc::rows
