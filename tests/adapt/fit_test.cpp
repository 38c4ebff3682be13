#include <Eigen/Dense>
#include <random>

#include "adapt/fit/mode_data.hpp"
#include "adapt/fit/nearest_point.hpp"
#include "adapt/fit/pace.hpp"
#include "tests/support/catch.hpp"

namespace aortc::adapt {
namespace {

Eigen::MatrixXd gaussian(Eigen::Index rows, Eigen::Index columns, std::mt19937& random) {
  Eigen::MatrixXd values(rows, columns);
  for (double& value : values.reshaped()) value = std::normal_distribution()(random);
  return values;
}

// Hildreth's method, which is far slower and shares nothing with the one under test.
Series by_row_action(Series point, const Eigen::MatrixXd& normals) {
  Series pressures = Series::Zero(normals.cols());
  for (int sweep = 0; sweep < 400; ++sweep) {
    for (Eigen::Index face = 0; face < normals.cols(); ++face) {
      const double step =
          std::max(-pressures[face], (-1 - normals.col(face).dot(point)) / normals.col(face).squaredNorm());
      pressures[face] += step;
      point += step * normals.col(face);
    }
  }
  return point;
}

TEST_CASE("the nearest point of a polytope is that of another method") {
  std::mt19937 random(GENERATE(1U, 2U, 3U, 4U));
  const Eigen::MatrixXd normals = gaussian(5, 30, random);
  const Series start = 3 * gaussian(5, 1, random);
  const auto breached = [&](const Series& point) -> std::optional<HalfSpace> {
    // The first breached face is a poor choice, so that some must be let go again.
    for (Eigen::Index face = 0; face < normals.cols(); ++face) {
      if (normals.col(face).dot(point) < -1 - 1e-12) return HalfSpace{normals.col(face), -1};
    }
    return std::nullopt;
  };
  CHECK((nearest_point(start, breached, 1000) - by_row_action(start, normals)).norm() < 1e-3);
}

TEST_CASE("the covariance of a series' lags is exact over several stretches") {
  std::mt19937 random(1);
  const Series series = gaussian(60, 1, random);
  const Stretches stretches{{5, 20}, {40, 20}};
  Eigen::MatrixXd expected = Eigen::MatrixXd::Zero(4, 4);
  for (const Stretch& stretch : stretches) {
    for (Eigen::Index at = stretch.first; at < stretch.end(); ++at) {
      const Series past = series.segment(at - 3, 4).reverse();
      expected += past * past.transpose();
    }
  }
  CHECK(lag_covariance(series, stretches, 4).isApprox(expected));
}

Pace::Verdict after(Pace& pace, Pace::Step step, double level) {
  pace.note(step);
  pace.judge(level, 10, 0);
  return pace.verdict();
}

TEST_CASE("steps that each do a little harm are taken back once it adds up") {
  using enum Pace::Step;
  using enum Pace::Verdict;
  Pace pace;
  CHECK(after(pace, none, 1) == advance);
  CHECK(after(pace, further, 1.2) == advance);
  CHECK(after(pace, further, 1.45) == retreat);
  CHECK_FALSE(pace.distrusts_model());
  CHECK(after(pace, none, 1.2) == rest);
  CHECK(after(pace, none, 1.9) == advance);
}

TEST_CASE("laws that keep doing worse than the operator's are tried ever more rarely") {
  Pace pace;
  after(pace, Pace::Step::none, 1);
  for (const int expected_rest_blocks : {1, 2, 4, 8}) {
    REQUIRE(after(pace, Pace::Step::first, 1.3) == Pace::Verdict::retreat);
    int rest_blocks = 0;
    for (; after(pace, Pace::Step::none, 1) == Pace::Verdict::rest; ++rest_blocks)
      CHECK(pace.distrusts_model());
    CHECK(rest_blocks == expected_rest_blocks);
    CHECK_FALSE(pace.distrusts_model());
  }
}

}  // namespace
}  // namespace aortc::adapt
