#include "bench/qualify/miss_rate.hpp"

#include <cmath>

#include "tests/support/catch.hpp"

namespace aortc::qualify {

// The expected values are scipy.stats.beta.ppf(0.95, misses + 1, frames - misses).
TEST_CASE("the excluded miss rate is the upper confidence limit") {
  const auto is_near = [](double found, double expected) { return std::abs(found / expected - 1) < 1e-5; };
  CHECK(is_near(excluded_miss_rate(0, 1), 0.95));
  CHECK(is_near(excluded_miss_rate(0, 50000000), 5.991464e-08));
  CHECK(is_near(excluded_miss_rate(3, 1000), 0.007735245));
  CHECK(is_near(excluded_miss_rate(400000, 1000000), 0.4008065));
  CHECK(is_near(excluded_miss_rate(7, 8), 0.9936088));
  CHECK(excluded_miss_rate(8, 8) == 1);
}

}  // namespace aortc::qualify
