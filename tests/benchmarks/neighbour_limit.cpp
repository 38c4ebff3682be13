// How long a round mirror's stages take with a neighbour limit, for corrections that need more and more of
// it.
#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/clock.hpp"
#include "base/quantile.hpp"
#include "pipeline/mirror/guard.hpp"
#include "tests/pipeline/small_loop.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {
namespace {

// Its last actuator can hardly rise.
MirrorParameters round_mirror(size_t side) {
  std::vector<float> mask;
  const double middle = static_cast<double>(side - 1) / 2;
  for (size_t y = 0; y < side; ++y) {
    for (size_t x = 0; x < side; ++x) {
      const double radius = std::hypot(static_cast<double>(x) - middle, static_cast<double>(y) - middle);
      mask.push_back(radius < middle + 0.5 ? 1 : 0);
    }
  }
  std::vector<double> max(std::ranges::count(mask, 1.0F), 1);
  max.back() = 0.001;
  return small_mirror({{"mirrors.dm.actuators", static_cast<double>(max.size())},
                       {"mirrors.dm.map", Array::from({side, side}, mask)},
                       {"mirrors.dm.limits.neighbour", 0.01},
                       {"mirrors.dm.limits.max", max}});
}

void measure(const MirrorParameters& mirror, const char* name, double low, double high) {
  constexpr int kRounds = 400;
  const std::vector<float> flat(mirror.actuators);
  Random random(1);
  std::vector<double> before_us, after_us;
  for (int round = 0; round < kRounds; ++round) {
    const auto correction = random.floats(mirror.actuators, low, high);
    Guard guard(mirror, flat);
    const int64_t began_ns = steady_ns();
    guard.command(correction, 0);
    const int64_t sent_ns = steady_ns();
    guard.conclude(correction, true);
    after_us.push_back(static_cast<double>(steady_ns() - sent_ns) / 1e3);
    before_us.push_back(static_cast<double>(sent_ns - began_ns) / 1e3);
  }
  fmt::print("{:5} actuators, {:7} {:7.1f} us before the command leaves, {:5.1f} after\n", mirror.actuators,
             name, median(before_us), median(after_us));
}

}  // namespace
}  // namespace aortc::test

int main() {
  for (const size_t side : {21, 42, 82}) {
    const aortc::MirrorParameters mirror = aortc::test::round_mirror(side);
    aortc::test::measure(mirror, "smooth", -0.0009, 0.0009);
    aortc::test::measure(mirror, "rough", -1, 1);
    aortc::test::measure(mirror, "snagged", 0.9, 0.9);
  }
}
