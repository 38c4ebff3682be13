#include "tools/sim/mirror.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace aortc::sim {
namespace {

constexpr double kReachPitches = 3;   // beyond it an influence function is under 1e-6
constexpr double kRimPitches = 0.75;  // how far the actuators reach beyond the pupil

double radius_in_pitches(size_t actuators) {
  return std::sqrt(static_cast<double>(actuators) / std::numbers::pi);
}

std::vector<size_t> cells_nearest_middle(size_t side, size_t count) {
  const auto off_middle = [&](size_t at) {
    return static_cast<int64_t>(at) - static_cast<int64_t>(side / 2);
  };
  const auto distance = [&](size_t cell) {
    const int64_t x = off_middle(cell % side);
    const int64_t y = off_middle(cell / side);
    return std::pair{x * x + y * y, cell};
  };
  std::vector<size_t> cells(side * side);
  std::iota(cells.begin(), cells.end(), 0);
  std::ranges::sort(cells, {}, distance);
  cells.resize(count);
  std::ranges::sort(cells);
  return cells;
}

}  // namespace

Mirror::Mirror(const Pupil& pupil, std::vector<float> flat_um)
    : flat_um_(std::move(flat_um)),
      columns_(pupil.columns),
      side_(2 * static_cast<size_t>(radius_in_pitches(flat_um_.size())) + 3),
      cells_(cells_nearest_middle(side_, flat_um_.size())) {
  const double pitch_nodes =
      pupil.radius_m / pupil.spacing_m / std::max(radius_in_pitches(actuators()) - kRimPitches, 1.0);
  const auto middle_of = [](size_t count) { return static_cast<double>(count - 1) / 2; };
  for (size_t line = 0; line < side_; ++line) {
    const double off_middle = (static_cast<double>(line) - middle_of(side_)) * pitch_nodes;
    across_.push_back(profile_at(middle_of(pupil.columns) + off_middle, pitch_nodes, pupil.columns));
    down_.push_back(profile_at(middle_of(pupil.rows) + off_middle, pitch_nodes, pupil.rows));
  }
}

Mirror::Profile Mirror::profile_at(double position_nodes, double pitch_nodes, size_t nodes) {
  Profile profile;
  for (size_t node = 0; node < nodes; ++node) {
    const double pitches = (static_cast<double>(node) - position_nodes) / pitch_nodes;
    if (std::abs(pitches) > kReachPitches) continue;
    if (profile.weights.empty()) profile.first = node;
    profile.weights.push_back(static_cast<float>(std::pow(kCoupling, pitches * pitches)));
  }
  return profile;
}

// A Gaussian is a product of one factor in x and one in y, so each row of actuators is summed only once.
void Mirror::add_shape(std::span<const float> command_um, Wavefront& wavefront) const {
  std::vector<float> section(columns_);
  for (size_t actuator = 0; actuator < actuators();) {
    const size_t row = cells_[actuator] / side_;
    std::ranges::fill(section, 0.0F);
    for (; actuator < actuators() && cells_[actuator] / side_ == row; ++actuator) {
      const auto& [first, weights] = across_[cells_[actuator] % side_];
      const float stroke_um = command_um[actuator] - flat_um_[actuator];
      for (size_t at = 0; at < weights.size(); ++at) section[first + at] += stroke_um * weights[at];
    }
    size_t node = down_[row].first * columns_;
    for (const float weight : down_[row].weights) {
      for (const float height_um : section) wavefront[node++] += weight * height_um;
    }
  }
}

}  // namespace aortc::sim
