#include "calibration/matrix/mirror_weights.hpp"

#include <algorithm>
#include <map>
#include <random>

#include "calibration/matrix/lapack.hpp"

namespace aortc::calibration {
namespace {

// The configuration says it best. Without one, the header of `calibrate interaction` does.
std::vector<size_t> mirror_of_each_actuator(const InteractionFile& interaction,
                                            std::span<const MirrorLayout> mirrors, size_t actuators) {
  std::vector<size_t> owners;
  for (size_t mirror = 0; mirror < mirrors.size(); ++mirror)
    owners.insert(owners.end(), mirrors[mirror].actuators.size(), mirror);
  for (size_t at = owners.size(); at < actuators; ++at) {
    const size_t place = interaction.poked ? at : interaction.places[at];
    owners.push_back(
        std::ranges::count_if(interaction.first_actuators, [&](size_t first) { return first <= place; }));
  }
  return owners;
}

std::set<size_t> mirrors_moved_by(size_t mode, const Array& basis, std::span<const size_t> owners) {
  std::set<size_t> moved;
  for (size_t actuator = 0; actuator < owners.size(); ++actuator) {
    if (basis.values[actuator * basis.shape[1] + mode] != 0) moved.insert(owners[actuator]);
  }
  return moved;
}

// By power iteration. A few percent is near enough for a weight.
double largest_singular_value(const Eigen::MatrixXd& matrix) {
  constexpr int kIterations = 30;
  std::mt19937 random;
  Eigen::VectorXd direction(matrix.cols());
  for (double& value : direction) value = static_cast<double>(random());
  for (int iteration = 0; iteration < kIterations; ++iteration)
    direction = (matrix.transpose() * (matrix * direction).normalized()).normalized();
  return (matrix * direction).norm();
}

}  // namespace

std::optional<Eigen::VectorXd> mirror_weights(const Array& response, const std::optional<Array>& basis,
                                              const InteractionFile& interaction,
                                              std::span<const MirrorLayout> mirrors) {
  if (mirrors.size() == 1 || (mirrors.empty() && interaction.first_actuators.size() < 2)) return std::nullopt;
  const size_t columns = response.shape[1];
  const auto owners = mirror_of_each_actuator(interaction, mirrors, basis ? basis->shape[0] : columns);
  std::map<std::set<size_t>, std::vector<Eigen::Index>> parts;
  for (size_t column = 0; column < columns; ++column) {
    parts[basis ? mirrors_moved_by(column, *basis, owners) : std::set{owners[column]}].push_back(
        static_cast<Eigen::Index>(column));
  }
  if (parts.size() < 2) return std::nullopt;

  const Eigen::MatrixXd matrix = to_matrix(response);
  Eigen::VectorXd largest(matrix.cols());
  for (const auto& [moved, part] : parts)
    largest(part).setConstant(largest_singular_value(matrix(Eigen::all, part)));
  // A mirror that was not poked has only zeros, which need no weight.
  return (largest.array() > 0).select(largest.maxCoeff() / largest.array(), 1).matrix().eval();
}

}  // namespace aortc::calibration
