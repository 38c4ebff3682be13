// Finds the point of a convex polytope that is nearest to a given one, by Goldfarb and Idnani's dual method.
// The polytope's faces are asked for one at a time, since it has thousands and only a few matter.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <optional>

namespace aortc::adapt {

// The points x with normal.dot(x) >= least.
struct HalfSpace {
  Eigen::VectorXd normal;
  double least = 0;
};

// `breached` returns a face that the point lies outside, best the furthest, or nothing. After `most_faces` of
// them the search ends, and the result may still lie outside.
Eigen::VectorXd nearest_point(Eigen::VectorXd point,
                              const std::function<std::optional<HalfSpace>(const Eigen::VectorXd&)>& breached,
                              int most_faces);

}  // namespace aortc::adapt
