#include "adapt/fit/nearest_point.hpp"

#include <Eigen/Jacobi>
#include <cmath>

namespace aortc::adapt {
namespace {

// The faces that the point rests on. Their unit normals are the columns of basis_ * triangle_.
class ActiveFaces {
 public:
  explicit ActiveFaces(Eigen::Index size)
      : basis_(size, size), triangle_(Eigen::MatrixXd::Zero(size, size)), pressures_(size) {}

  // Moves the point onto a further face, and lets go of those that stop pressing. False if it cannot get
  // there.
  bool add(const Eigen::VectorXd& normal, double least, Eigen::VectorXd& point) {
    constexpr double kParallel = 1e-18;
    for (double pressure = 0;;) {
      const auto basis = basis_.leftCols(count_);
      Eigen::VectorXd within = basis.transpose() * normal;
      Eigen::VectorXd across = normal - basis * within;
      // A second pass keeps the basis orthogonal where faces are nearly parallel.
      const Eigen::VectorXd missed = basis.transpose() * across;
      within += missed;
      across -= basis * missed;
      const Eigen::VectorXd relief =
          triangle_.topLeftCorner(count_, count_).triangularView<Eigen::Upper>().solve(within);

      const bool is_new_direction = count_ < basis_.cols() && across.squaredNorm() > kParallel;
      double step = is_new_direction ? (least - normal.dot(point)) / across.squaredNorm() : INFINITY;
      std::optional<Eigen::Index> released;
      for (Eigen::Index face = 0; face < count_; ++face) {
        if (relief[face] <= 0 || pressures_[face] >= step * relief[face]) continue;
        step = pressures_[face] / relief[face];
        released = face;
      }
      if (!std::isfinite(step)) return false;
      point += step * across;
      pressures_.head(count_) -= step * relief;
      pressure += step;
      if (released) {
        release(*released);
        continue;
      }
      triangle_.col(count_).head(count_) = within;
      triangle_(count_, count_) = across.norm();
      basis_.col(count_) = across.normalized();
      pressures_[count_++] = pressure;
      return true;
    }
  }

 private:
  void release(Eigen::Index face) {
    for (--count_; face < count_; ++face) {
      pressures_[face] = pressures_[face + 1];
      triangle_.col(face) = triangle_.col(face + 1);
      Eigen::JacobiRotation<double> turn;
      turn.makeGivens(triangle_(face, face), triangle_(face + 1, face));
      triangle_.applyOnTheLeft(face, face + 1, turn.adjoint());
      basis_.applyOnTheRight(face, face + 1, turn);
    }
    triangle_.col(count_).setZero();
    triangle_.row(count_).setZero();
  }

  Eigen::MatrixXd basis_, triangle_;
  Eigen::VectorXd pressures_;  // the Lagrange multipliers
  Eigen::Index count_ = 0;
};

}  // namespace

Eigen::VectorXd nearest_point(Eigen::VectorXd point,
                              const std::function<std::optional<HalfSpace>(const Eigen::VectorXd&)>& breached,
                              int most_faces) {
  ActiveFaces active(point.size());
  for (int tried = 0; tried < most_faces; ++tried) {
    const auto face = breached(point);
    if (!face || !active.add(face->normal.normalized(), face->least / face->normal.norm(), point)) break;
  }
  return point;
}

}  // namespace aortc::adapt
