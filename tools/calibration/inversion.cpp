#include "tools/calibration/inversion.hpp"

#include <Eigen/Eigenvalues>
#include <stdexcept>

namespace aortc {

Inversion invert_truncated(const Array& interaction, double cut) {
  using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const auto slopes = static_cast<Eigen::Index>(interaction.shape.at(0));
  const auto actuators = static_cast<Eigen::Index>(interaction.shape.at(1));
  const Eigen::MatrixXd response =
      Eigen::Map<const RowMajor>(interaction.values.data(), slopes, actuators).cast<double>();

  // The eigenvalues are the squares of the singular values, in rising order.
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(
      Eigen::MatrixXd(response.transpose() * response));
  if (solver.info() != Eigen::Success)
    throw std::runtime_error("the interaction matrix could not be inverted");
  const double floor = std::max(cut * cut, 1e-12) * solver.eigenvalues()[actuators - 1];
  const Eigen::Index kept = (solver.eigenvalues().array() > floor).count();

  const Eigen::MatrixXd modes = solver.eigenvectors().rightCols(kept);
  const Eigen::MatrixXd scaled = modes * solver.eigenvalues().tail(kept).cwiseInverse().asDiagonal();
  const Eigen::MatrixXd mode_slopes = response * modes;
  const Eigen::MatrixXd control = scaled * mode_slopes.transpose();

  std::vector<float> values(interaction.values.size());
  Eigen::Map<RowMajor>(values.data(), actuators, slopes) = control.cast<float>();
  return {Array::from({interaction.shape[1], interaction.shape[0]}, std::move(values)),
          static_cast<size_t>(kept)};
}

}  // namespace aortc
