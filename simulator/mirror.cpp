#include "simulator/mirror.hpp"

#include <algorithm>
#include <array>
#include <numbers>
#include <numeric>

namespace aortc::sim {
namespace {

constexpr double kReachPitches = 3;   // beyond it an influence function is under 1e-6
constexpr double kRimPitches = 0.75;  // how far the actuators reach beyond the pupil

double radius_in_pitches(size_t actuators) {
  return std::sqrt(static_cast<double>(actuators) / std::numbers::pi);
}

}  // namespace

ActuatorGrid ActuatorGrid::round(size_t actuators) {
  const size_t side = 2 * static_cast<size_t>(radius_in_pitches(actuators)) + 3;
  const auto off_middle = [&](size_t at) {
    return static_cast<int64_t>(at) - static_cast<int64_t>(side / 2);
  };
  const auto distance = [&](size_t cell) {
    const int64_t x = off_middle(cell % side);
    const int64_t y = off_middle(cell / side);
    return std::pair{x * x + y * y, cell};
  };
  std::vector<uint32_t> cells(side * side);
  std::iota(cells.begin(), cells.end(), 0);
  std::ranges::sort(cells, {}, distance);
  cells.resize(actuators);
  std::ranges::sort(cells);
  return {side, side, std::move(cells)};
}

Mirror::Mirror(const Pupil& pupil, std::vector<float> flat_um, ActuatorGrid grid)
    : flat_um_(std::move(flat_um)), columns_(pupil.columns), grid_(std::move(grid)) {
  if (actuators() == 2) {
    tip_tilt_.emplace(pupil, 2);
    return;
  }
  const auto placed = static_cast<size_t>(
      std::ranges::count_if(grid_.cells, [&](size_t cell) { return cell < grid_.columns * grid_.rows; }));
  pitch_nodes_ = pupil.radius_m / pupil.spacing_m / std::max(radius_in_pitches(placed) - kRimPitches, 1.0);
  across_ = profiles(grid_.columns, pupil.columns, 0);
  down_ = profiles(grid_.rows, pupil.rows, 0);
}

void Mirror::shift_to(double pitches) {
  if (tip_tilt_ || pitches == shift_pitches_) return;
  shift_pitches_ = pitches;
  across_ = profiles(grid_.columns, columns_, pitches);
}

std::vector<Mirror::Profile> Mirror::profiles(size_t lines, size_t nodes, double shift_pitches) const {
  const auto middle_of = [](size_t count) { return static_cast<double>(count - 1) / 2; };
  std::vector<Profile> all;
  for (size_t line = 0; line < lines; ++line) {
    const double off_middle = (static_cast<double>(line) - middle_of(lines) + shift_pitches) * pitch_nodes_;
    all.push_back(profile_at(middle_of(nodes) + off_middle, pitch_nodes_, nodes));
  }
  return all;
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
  if (tip_tilt_) {
    tip_tilt_->add_shape(std::array{command_um[0] - flat_um_[0], command_um[1] - flat_um_[1]}, wavefront);
    return;
  }
  std::vector<float> section(columns_);
  for (size_t actuator = 0; actuator < actuators();) {
    const size_t row = grid_.cells[actuator] / grid_.columns;
    std::ranges::fill(section, 0.0F);
    for (; actuator < actuators() && grid_.cells[actuator] / grid_.columns == row; ++actuator) {
      const auto& [first, weights] = across_[grid_.cells[actuator] % grid_.columns];
      const float stroke_um = command_um[actuator] - flat_um_[actuator];
      for (size_t at = 0; at < weights.size(); ++at) section[first + at] += stroke_um * weights[at];
    }
    if (row >= grid_.rows) continue;
    size_t node = down_[row].first * columns_;
    for (const float weight : down_[row].weights) {
      for (const float height_um : section) wavefront[node++] += weight * height_um;
    }
  }
}

}  // namespace aortc::sim
