#include "adapt/sky/layout_check.hpp"

#include <Eigen/Cholesky>
#include <numbers>

namespace aortc::adapt {

LayoutCheck::LayoutCheck(const PupilGeometry& pupil)
    : weights_(pupil.taper.cwiseSqrt().cast<double>()),
      allowed_shapes_(weights_.size(), 13),
      shape_(Eigen::VectorXd::Zero(weights_.size())) {
  const Eigen::ArrayXd y = pupil.places.col(0).cast<double>(), x = pupil.places.col(1).cast<double>();
  tilt_ = pupil.taper.cast<double>().array() * x;
  // The cubics are allowed, and so is the waffle that a Shack-Hartmann sensor may add to a tilt.
  const Eigen::ArrayXd waffle = (std::numbers::pi * (x + y + pupil.centre.sum())).cos();
  allowed_shapes_.leftCols(3) << waffle, waffle * x, waffle * y;
  for (int term = 3, down = 0; down <= 3; ++down) {
    for (int across = 0; down + across <= 3; ++across)
      allowed_shapes_.col(term++) = y.pow(down) * x.pow(across);
  }
  allowed_shapes_ = (weights_.asDiagonal() * allowed_shapes_).colwise().normalized().eval();
}

void LayoutCheck::add(const Eigen::MatrixXf& commands) {
  Eigen::MatrixXd moving = (commands.colwise() - commands.rowwise().mean()).cast<double>();
  const Eigen::RowVectorXd pistons = weights_.cwiseAbs2().transpose() * moving / weights_.squaredNorm();
  moving.rowwise() -= pistons;
  shape_ += weights_.cwiseProduct(moving * (moving.transpose() * tilt_));
}

double LayoutCheck::misfit() const {
  const Eigen::VectorXd parts = allowed_shapes_.transpose() * shape_;
  const Eigen::MatrixXd overlaps = allowed_shapes_.transpose() * allowed_shapes_;
  return shape_.isZero(0) ? 1 : 1 - parts.dot(overlaps.ldlt().solve(parts)) / shape_.squaredNorm();
}

}  // namespace aortc::adapt
