#include "simulator/default_optics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace aortc::sim {
namespace {

// Actuators lie at the corners of lenslets, so a round mirror has one more across than the sensor.
int64_t lenslets_for_mirrors(const Settings& settings) {
  int64_t actuators = 0;
  for (const std::string& name : settings.names("mirrors"))
    actuators = std::max(actuators, settings.integer("mirrors." + name + ".actuators"));
  return std::lround(2 * std::sqrt(static_cast<double>(actuators) / std::numbers::pi)) - 1;
}

bool add_lenslets(Settings& settings, const std::string& key, int64_t width, int64_t height) {
  constexpr int64_t kFewestAcross = 4, kLeastPitchPx = 6;
  const int64_t side = std::min(width, height);
  const int64_t across =
      std::min(std::max(lenslets_for_mirrors(settings), kFewestAcross), side / kLeastPitchPx);
  if (across < kFewestAcross) return false;
  const int64_t pitch = side / across, x0 = (width - across * pitch) / 2, y0 = (height - across * pitch) / 2;
  std::vector<float> boxes;
  for (int64_t row = 0; row < across; ++row) {
    for (int64_t column = 0; column < across; ++column) {
      if (std::hypot(2 * column + 1 - across, 2 * row + 1 - across) > static_cast<double>(across)) continue;
      for (const int64_t value : {x0 + column * pitch, y0 + row * pitch, pitch, pitch})
        boxes.push_back(static_cast<float>(value));
    }
  }
  const size_t count = boxes.size() / 4;
  settings.set(key + ".subapertures", Array::from({count, 4}, std::move(boxes)));
  return true;
}

// A pyramid's cost grows as the cube of its pupils' size, so they are no larger than the mirror needs.
bool add_pupils(Settings& settings, const std::string& key, int64_t width, int64_t height) {
  constexpr int64_t kSmallestPx = 10, kMarginPx = 2;
  const int64_t size = std::min(std::max(lenslets_for_mirrors(settings) + 2, kSmallestPx),
                                std::min(width, height) / 2 - 2 * kMarginPx);
  if (size < kSmallestPx) return false;
  std::vector<float> origins;
  for (int64_t pupil = 0; pupil < 4; ++pupil) {
    for (const int64_t corner :
         {(1 + 2 * (pupil % 2)) * width / 4 - size / 2, (1 + 2 * (pupil / 2)) * height / 4 - size / 2})
      origins.push_back(static_cast<float>(corner));
  }
  settings.set(key + ".pupils.origins", Array::from({4, 2}, std::move(origins)));
  settings.set(key + ".pupils.size", static_cast<double>(size));
  return true;
}

}  // namespace

void add_default_optics(Settings& settings) {
  constexpr double kBiasCounts = 20;  // keeps the read noise above 0, and leaves room in 8 bits
  for (const std::string& name : settings.names("sensors")) {
    const std::string key = "sensors." + name, type = settings.text(key + ".type");
    if (type != "shack_hartmann" && type != "pyramid") continue;
    if (settings.has(key + ".subapertures") || settings.has(key + ".pupils")) continue;
    const auto add = type == "pyramid" ? add_pupils : add_lenslets;
    if (add(settings, key, settings.integer(key + ".frame.width"), settings.integer(key + ".frame.height")) &&
        !settings.has(key + ".dark"))
      settings.set(key + ".dark", kBiasCounts);
  }
}

}  // namespace aortc::sim
