#include "simulator/matrices.hpp"

#include "calibration/matrix/inversion.hpp"

namespace aortc::sim {
namespace {

using Eigen::MatrixXd;

// Shapes are dropped if, for the same stroke, their rms is below this fraction of the strongest shape's.
constexpr double kWeakestShape = 0.05;

MatrixXd pseudo_inverse(const MatrixXd& matrix, double cut) {
  return to_matrix(invert_truncated(to_array(matrix), cut).control);
}

}  // namespace

MatrixXd orthonormal_commands(const MatrixXd& shapes, const MatrixXd& taken) {
  MatrixXd overlaps = shapes.transpose() * shapes;
  const double floor = kWeakestShape * kWeakestShape * eigenmodes(overlaps).values[0];
  if (taken.cols() > 0) {
    const MatrixXd trespass = taken.transpose() * shapes;
    MatrixXd allowed = MatrixXd::Identity(shapes.cols(), shapes.cols());
    allowed -= pseudo_inverse(trespass, 1e-4) * trespass;
    overlaps = MatrixXd(allowed * overlaps) * allowed;
  }
  const auto [squares, commands] = eigenmodes(overlaps);
  const Eigen::Index kept = (squares.array() > floor).count();
  return commands.leftCols(kept) * squares.head(kept).cwiseSqrt().cwiseInverse().asDiagonal();
}

MatrixXd imitation(const MatrixXd& shapes, const MatrixXd& other_shapes) {
  return pseudo_inverse(shapes, kWeakestShape) * other_shapes;
}

MatrixXd split_inverse(const MatrixXd& interaction, const std::vector<bool>& slow, double cut) {
  MatrixXd from_all = pseudo_inverse(interaction, cut);
  std::vector<Eigen::Index> slow_rows;
  for (Eigen::Index row = 0; row < interaction.rows(); ++row) {
    if (slow[row]) slow_rows.push_back(row);
  }
  if (slow_rows.empty()) return from_all;

  // Among the shapes that give the slow slopes, this picks those with the least total slope. For a tip-tilt
  // sensor they are planes.
  const MatrixXd of_slow = interaction(slow_rows, Eigen::all);
  const MatrixXd measured_slowly = of_slow * from_all;
  const MatrixXd from_slow = from_all * pseudo_inverse(measured_slowly, cut);
  MatrixXd control = from_all - MatrixXd(from_slow * measured_slowly);
  control(Eigen::all, slow_rows) += from_slow;
  return control;
}

}  // namespace aortc::sim
