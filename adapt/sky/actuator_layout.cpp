#include "adapt/sky/actuator_layout.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc::adapt {
namespace {

// The cells nearest the middle of a square, numbered row by row.
ActuatorLayout central_cells(int side, int actuators) {
  std::vector<int> order(side * side);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int cell) {
    const int x = 2 * (cell % side) - side + 1, y = 2 * (cell / side) - side + 1;
    return x * x + y * y;
  });
  order.resize(actuators);
  std::ranges::sort(order);
  ActuatorLayout layout{Eigen::MatrixXi::Constant(side, side, ActuatorLayout::kEmpty), true};
  for (int actuator = 0; const int cell : order) layout.cells(cell / side, cell % side) = actuator++;
  return layout;
}

std::vector<ActuatorLayout> guessed_layouts(int actuators) {
  const int odd_side = 2 * static_cast<int>(std::sqrt(actuators / std::numbers::pi)) + 3;
  std::vector<ActuatorLayout> layouts{central_cells(odd_side, actuators)};
  if (actuators % 4 == 0) layouts.push_back(central_cells(odd_side + 1, actuators));
  const auto side = static_cast<int>(std::ceil(std::sqrt(actuators)));
  const int corners = side * side - actuators;
  if (corners == 0 || corners == 4 || corners == 12) layouts.push_back(central_cells(side, actuators));
  return layouts;
}

}  // namespace

std::vector<ActuatorLayout> possible_layouts(const Settings& settings, const std::string& mirror) {
  const ActuatorMap map(settings, "mirrors." + mirror);
  if (!map.given()) return guessed_layouts(static_cast<int>(map.actuators()));
  ActuatorLayout layout{Eigen::MatrixXi::Constant(map.height(), map.width(), ActuatorLayout::kEmpty)};
  size_t placed = 0;
  for (int actuator = 0; const uint32_t pixel : map.pixels()) {
    if (pixel != ActuatorMap::kNowhere) {
      layout.cells(pixel / map.width(), pixel % map.width()) = actuator;
      ++placed;
    }
    ++actuator;
  }
  // A filled lattice has nearly two pairs of neighbours for each actuator. A hexagonal one is drawn with
  // gaps.
  if (map.neighbours().size() <= placed) return {};
  return {layout};
}

}  // namespace aortc::adapt
