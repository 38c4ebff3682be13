// Shapes are whole numbers, so that no rounding hides a difference.
#include "pipeline/mirror/neighbour_mender.hpp"

#include <cmath>

#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {
namespace {

using Shape = std::vector<float>;

struct Surface {
  Surface(int side, const auto& has_actuator) {
    std::vector<float> mask;
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        if (mask.emplace_back(has_actuator(x, y) ? 1 : 0) != 0) spots.emplace_back(x, y);
      }
    }
    for (size_t one = 0; one < spots.size(); ++one) {
      for (size_t other = 0; other < spots.size(); ++other) {
        if (distance(one, other) == 1) neighbours.emplace_back(one, other);
      }
    }
    limit = small_mirror({{"mirrors.dm.actuators", static_cast<double>(spots.size())},
                          {"mirrors.dm.map", Array::from({size_t(side), size_t(side)}, mask)},
                          {"mirrors.dm.limits.neighbour", 1.0}})
                .neighbour;
  }

  int distance(size_t one, size_t other) const {
    return std::abs(spots[one].first - spots[other].first) +
           std::abs(spots[one].second - spots[other].second);
  }

  bool is_safe(const Shape& shape) const {
    return std::ranges::all_of(neighbours,
                               [&](auto pair) { return shape[pair.first] - shape[pair.second] <= 1; });
  }

  // Takes back a unit at a time, so that nothing is taken needlessly.
  Shape least_shortened(const Shape& last, Shape next) const {
    while (!is_safe(next)) {
      for (const auto& [high, low] : neighbours) {
        if (next[high] - next[low] <= 1) continue;
        if (next[high] > last[high]) {
          --next[high];
        } else {
          ++next[low];
        }
      }
    }
    return next;
  }

  Shape mended(const Shape& last, Shape next) const {
    NeighbourMender mender(spots.size());
    mender.start_from(limit, last);
    mender.mend(next);
    return next;
  }

  std::vector<std::pair<int, int>> spots;
  std::vector<std::pair<size_t, size_t>> neighbours;  // both ways round
  NeighbourLimit limit;
};

Surface ring(double inner_radius) {
  return {23, [&](int x, int y) {
            const double radius = std::hypot(x - 11, y - 11);
            return radius >= inner_radius && radius < 11.5;
          }};
}

}  // namespace

TEST_CASE("an actuator that stays behind holds a disc back by no more than the limit demands") {
  const Surface disc = ring(0);
  const Shape flat(disc.spots.size());
  for (size_t stuck = 0; stuck < flat.size(); ++stuck) {
    const float way = stuck % 2 == 0 ? 1 : -1;
    Shape next(flat.size(), 100 * way);
    next[stuck] = 0;
    Shape cone;
    for (size_t at = 0; at < flat.size(); ++at)
      cone.push_back(way * static_cast<float>(disc.distance(stuck, at)));
    REQUIRE(disc.mended(flat, next) == cone);
  }
}

TEST_CASE("moves are shortened no more than they must be around a hole, and a safe one not at all") {
  const Surface annulus = ring(3);
  const size_t actuators = annulus.spots.size();
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    CAPTURE(round);
    Shape last, target;
    const int lift = random.whole(-8, 8);
    for (const auto& [x, y] : annulus.spots) {
      last.push_back(static_cast<float>(round % 2 * (x - 11)));
      target.push_back(static_cast<float>(round % 3 == 2 ? lift + 11 - y : lift));
    }
    CHECK(annulus.mended(last, target) == target);
    for (int stuck = 0; stuck < 4; ++stuck) {
      const auto at = static_cast<size_t>(random.whole(0, static_cast<int>(actuators) - 1));
      target[at] = last[at];
    }
    REQUIRE(annulus.mended(last, target) == annulus.least_shortened(last, target));
  }
}

TEST_CASE("a chain that winds too far for one frame stays safe, and gets there in several") {
  const Surface stairs(20, [](int x, int y) { return x == y || x == y + 1; });
  const Shape flat(stairs.spots.size());
  for (const float height : {100.0F, -100.0F}) {
    Shape target(flat.size(), height);
    target[0] = 0;
    Shape shape = flat;
    size_t frames = 0;
    for (; shape != stairs.least_shortened(flat, target) && frames < flat.size(); ++frames) {
      shape = stairs.mended(shape, target);
      REQUIRE(stairs.is_safe(shape));
    }
    CHECK(frames > 1);
    CHECK(frames < flat.size());
  }
}

}  // namespace aortc::test
