// Whatever happens, no command is non-finite, outside its limits or further than a step from the last.
// The limits here are the float64 numbers as configured, and the comparisons are exact.
#include <cfloat>
#include <cmath>
#include <memory>

#include "config/clock.hpp"
#include "pipeline/guard.hpp"
#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {
namespace {

constexpr size_t kActuators = 19;  // whole vectors and a remainder

bool within_step(double one, double another, double step) {
  const double high = std::max(one, another);
  const double low = std::min(one, another);
  const double distance = high - low;
  if (distance != step) return distance < step;
  // The subtraction may have rounded down to the step. Undoing it from the larger operand is exact.
  return std::abs(high) >= std::abs(low) ? high - distance <= low : high <= distance + low;
}

struct Mirror {
  std::vector<double> min, max, step;  // no steps where there is no such limit
  Parameters parameters;
};

// Limits that hold `present`, and are about `scale` apart.
std::unique_ptr<Mirror> random_mirror(Random& random, std::span<const float> present, double scale) {
  auto mirror = std::make_unique<Mirror>();
  std::vector<double> offset;
  std::vector<double> park;
  const bool stepped = random.chance(0.8);
  const auto margin = [&] { return random.chance(0.1) ? 0 : random.real(0, scale); };
  for (const double command : present) {
    const double min = mirror->min.emplace_back(std::max<double>(command - margin(), -FLT_MAX));
    const double max = mirror->max.emplace_back(std::min<double>(command + margin(), FLT_MAX));
    offset.push_back(random.real(min, max));
    park.push_back(random.real(min, max));
    if (stepped) mirror->step.push_back(scale * random.real(0.02, 1));
  }
  Changes changes{{"mirrors.dm.actuators", double{kActuators}},
                  {"mirrors.dm.limits.min", mirror->min},
                  {"mirrors.dm.limits.max", mirror->max},
                  {"mirrors.dm.offset", offset},
                  {"mirrors.dm.park", park},
                  {"safety.ramp_s", random.whole(0, 3) * 0.01}};
  if (stepped) changes.emplace_back("mirrors.dm.limits.step", mirror->step);
  mirror->parameters = compile(small_loop(changes));
  return mirror;
}

class Exercise {
 public:
  Exercise(int seed, double centre, double scale)
      : random_(seed),
        scale_(scale),
        last_(kActuators, static_cast<float>(centre)),
        correction_(kActuators),
        mirror_(random_mirror(random_, last_, scale)),
        guard_(mirror_->parameters, last_) {}

  void do_anything() {
    const int action = random_.whole(0, 39);
    if (action == 0) adopt_another_mirror();
    if (action == 1) guard_.release();
    if (action == 2) guard_.interrupt_release();
    for (float& value : correction_) value = action < 10 ? 0 : wild_value();
    send(random_.chance(0.1) ? random_.whole(-1, 1) * kSecondNs : kMillisecondNs, random_.chance(0.5));
  }

  void park() {
    guard_.release_to_park();
    correction_.assign(kActuators, 0);
    for (int tick = 0; guard_.ramping() && tick < 1000; ++tick) send(kMillisecondNs, false);
    REQUIRE_FALSE(guard_.ramping());
    REQUIRE(last_ == mirror_->parameters.actuator.park);
  }

 private:
  float wild_value() {
    const float special[] = {NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -0.0F};
    if (random_.chance(0.2)) return special[random_.whole(0, 7)];
    return static_cast<float>(random_.real(-scale_, scale_) * (random_.chance(0.2) ? 1e-12 : 1));
  }

  void adopt_another_mirror() {
    auto next = random_mirror(random_, last_, scale_);
    guard_.adopt(next->parameters);
    mirror_ = std::move(next);
  }

  void send(int64_t elapsed_ns, bool integrating) {
    const auto command = guard_.command(correction_, elapsed_ns);
    for (size_t at = 0; at < kActuators; ++at) {
      const bool safe = command[at] >= mirror_->min[at] && command[at] <= mirror_->max[at] &&
                        (mirror_->step.empty() || within_step(command[at], last_[at], mirror_->step[at]));
      if (!safe)
        FAIL("actuator " << at << std::hexfloat << " went from " << last_[at] << " to " << command[at]);
    }
    last_.assign(command.begin(), command.end());
    guard_.conclude(correction_, integrating);
  }

  Random random_;
  double scale_;
  std::vector<float> last_, correction_;
  std::unique_ptr<Mirror> mirror_;
  Guard guard_;
};

}  // namespace

TEST_CASE("the step comparison sees an excess too small for float64") {
  CHECK(within_step(1, 0, 1));
  CHECK(within_step(1, 1e-30, 1));
  CHECK_FALSE(within_step(1, -1e-30, 1));
  CHECK_FALSE(within_step(-1, 1e-30, 1));
}

TEST_CASE("every command is safe, and the mirror can always be parked") {
  const std::pair<double, double> centres_and_scales[] = {{0, 1},       {0, 1e-6},  {32'768, 30'000},
                                                          {-100, 0.01}, {0, 1e-36}, {0, 3e38}};
  for (int seed = 0; seed < 120; ++seed) {
    const auto [centre, scale] = centres_and_scales[seed % std::size(centres_and_scales)];
    CAPTURE(seed, centre, scale);
    Exercise exercise(seed, centre, scale);
    for (int action = 0; action < 600; ++action) exercise.do_anything();
    exercise.park();
  }
}

}  // namespace aortc::test
