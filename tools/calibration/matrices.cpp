#include "tools/calibration/matrices.hpp"

#include <Eigen/Eigenvalues>

#include "tools/calibration/inversion.hpp"

namespace aortc {
namespace {

using Eigen::MatrixXd;
using FloatRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Of the rms that a mirror's easiest shape has for the same stroke.
constexpr double kWeakestShape = 0.05;

MatrixXd pseudo_inverse(const MatrixXd& matrix, double cut) {
  if (matrix.cols() > matrix.rows()) return pseudo_inverse(matrix.transpose(), cut).transpose();  // cheaper
  return to_matrix(invert_truncated(to_array(matrix), cut).control);
}

}  // namespace

MatrixXd to_matrix(const Array& array) {
  return Eigen::Map<const FloatRows>(array.values.data(), static_cast<Eigen::Index>(array.shape.at(0)),
                                     static_cast<Eigen::Index>(array.shape.at(1)))
      .cast<double>();
}

Array to_array(const MatrixXd& matrix) {
  std::vector<float> values(static_cast<size_t>(matrix.size()));
  Eigen::Map<FloatRows>(values.data(), matrix.rows(), matrix.cols()) = matrix.cast<float>();
  return Array::from({static_cast<size_t>(matrix.rows()), static_cast<size_t>(matrix.cols())},
                     std::move(values));
}

MatrixXd orthonormal_commands(const MatrixXd& shapes, const MatrixXd& taken) {
  using Solver = Eigen::SelfAdjointEigenSolver<MatrixXd>;
  MatrixXd overlaps = shapes.transpose() * shapes;
  const double floor = kWeakestShape * kWeakestShape * Solver(overlaps).eigenvalues().maxCoeff();
  if (taken.cols() > 0) {
    const MatrixXd trespass = taken.transpose() * shapes;
    MatrixXd allowed = MatrixXd::Identity(shapes.cols(), shapes.cols());
    allowed -= pseudo_inverse(trespass, 1e-4) * trespass;
    overlaps = MatrixXd(allowed * overlaps) * allowed;
  }
  const Solver solver(overlaps);
  const Eigen::Index kept = (solver.eigenvalues().array() > floor).count();
  const MatrixXd rising = solver.eigenvectors().rightCols(kept) *
                          solver.eigenvalues().tail(kept).cwiseSqrt().cwiseInverse().asDiagonal();
  return rising.rowwise().reverse();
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

  // Of the shapes that give the slow slopes, those with least slope in all: planes for a tip-tilt sensor.
  const MatrixXd of_slow = interaction(slow_rows, Eigen::all);
  const MatrixXd measured_slowly = of_slow * from_all;
  const MatrixXd from_slow = from_all * pseudo_inverse(measured_slowly, cut);
  MatrixXd control = from_all - MatrixXd(from_slow * measured_slowly);
  control(Eigen::all, slow_rows) += from_slow;
  return control;
}

}  // namespace aortc
