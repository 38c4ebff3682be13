#include "calibration/matrix/karhunen_loeve.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/error.hpp"
#include "calibration/matrix/lapack.hpp"
#include "formats/arrays/cell_map.hpp"
#include "formats/arrays/shapes.hpp"

namespace aortc::calibration {
namespace {

using Eigen::MatrixXd;

MatrixXd turbulence_modes(const std::vector<ActuatorPlace>& places) {
  const auto count = static_cast<Eigen::Index>(places.size());
  if (count < 2) return MatrixXd::Zero(count, 0);
  // Once piston is removed, the covariance is minus half the structure function, which goes as r^(5/3).
  MatrixXd covariance(count, count);
  for (Eigen::Index one = 0; one < count; ++one) {
    for (Eigen::Index other = 0; other <= one; ++other) {
      const double x = places[one].x - places[other].x, y = places[one].y - places[other].y;
      covariance(one, other) = covariance(other, one) = -std::pow(x * x + y * y, 5.0 / 6);
    }
  }
  const Eigen::VectorXd means = covariance.rowwise().mean();
  covariance.colwise() -= means;
  covariance.rowwise() -= means.transpose();
  // This leaves piston alone with a negative variance, so that it comes last and mixes with nothing.
  covariance.array() += means.mean() - 1;
  MatrixXd modes = eigenmodes(std::move(covariance)).vectors;
  modes.conservativeResize(Eigen::NoChange, count - 1);
  modes *= std::sqrt(static_cast<double>(count));
  return modes;
}

struct ModeBlock {
  std::vector<Eigen::Index> rows;  // among the actuators of all mirrors
  MatrixXd modes;
};

ModeBlock modes_of(const MirrorLayout& mirror, Eigen::Index first_row) {
  ModeBlock block;
  std::vector<ActuatorPlace> places;
  for (Eigen::Index row = first_row; const auto& place : mirror.actuators) {
    if (place) {
      block.rows.push_back(row);
      places.push_back(*place);
    }
    ++row;
  }
  if (places.size() > kMaxEigenSide) {
    throw InputError("--basis", "",
                     fmt::format("found a mirror of {} actuators, expected at most {} for kl", places.size(),
                                 kMaxEigenSide));
  }
  const auto count = static_cast<Eigen::Index>(places.size());
  block.modes = mirror.mapped ? turbulence_modes(places) : MatrixXd(MatrixXd::Identity(count, count));
  return block;
}

}  // namespace

MirrorLayout layout_from_map(const Array& map, size_t actuators) {
  const auto sides = as_image(map.shape);
  if (!sides)
    throw InputError(map.source, "", fmt::format("found shape {}, expected an image", shape_text(map.shape)));
  std::vector<uint32_t> actuator_at;
  try {
    actuator_at = actuator_of_each_cell(map, actuators);
  } catch (const InputError& error) {
    throw InputError(map.source, "", error.what());
  }

  std::vector<ActuatorPlace> sums(actuators);
  std::vector<double> cells(actuators);
  for (size_t cell = 0; cell < actuator_at.size(); ++cell) {
    const uint32_t actuator = actuator_at[cell];
    if (actuator == kOutside) continue;
    const size_t row = cell / sides->back();
    sums[actuator].x += static_cast<double>(cell % sides->back());
    sums[actuator].y += static_cast<double>(row);
    ++cells[actuator];
  }
  MirrorLayout layout{true, std::vector<std::optional<ActuatorPlace>>(actuators)};
  for (size_t at = 0; at < actuators; ++at) {
    if (cells[at] > 0) layout.actuators[at] = ActuatorPlace{sums[at].x / cells[at], sums[at].y / cells[at]};
  }
  return layout;
}

Array karhunen_loeve_basis(const std::vector<MirrorLayout>& mirrors) {
  std::vector<ModeBlock> blocks;
  Eigen::Index actuators = 0, modes = 0;
  for (const MirrorLayout& mirror : mirrors) {
    modes += blocks.emplace_back(modes_of(mirror, actuators)).modes.cols();
    actuators += static_cast<Eigen::Index>(mirror.actuators.size());
  }
  if (modes == 0)
    throw InputError("--basis", "", "found no mode but piston, expected two live actuators in the map");
  std::ranges::stable_sort(blocks, {}, [](const ModeBlock& block) { return block.rows.size(); });
  MatrixXd basis = MatrixXd::Zero(actuators, modes);
  for (Eigen::Index first = 0; const ModeBlock& block : blocks) {
    basis(block.rows, Eigen::seqN(first, block.modes.cols())) = block.modes;
    first += block.modes.cols();
  }
  return to_array(basis);
}

}  // namespace aortc::calibration
