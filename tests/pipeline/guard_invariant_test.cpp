// Whatever happens, no command is non-finite, outside its limits or further than a step from the last.
// That holds through every command stage, for neighbours and on drive counts too.
// The limits here are the float64 numbers as configured, and the comparisons are exact.
#include <cfloat>
#include <cmath>
#include <memory>
#include <numeric>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "pipeline/mirror/guard.hpp"
#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {
namespace {

constexpr size_t kActuators = 19;  // whole vectors and a remainder

constexpr size_t kMapWidth = 5;

// What a mirror keeps for its whole life.
struct Build {
  double scale;  // about how far apart its limits are
  bool staged;
  double counts_per_unit;  // 0 for float32 commands
};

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
  double neighbour = INFINITY;
  MirrorParameters parameters;
};

// Calls `visit` for each pair of actuators that are side by side.
void for_neighbours(const auto& visit) {
  for (size_t at = 0; at < kActuators; ++at) {
    if ((at + 1) % kMapWidth != 0 && at + 1 < kActuators) visit(at, at + 1);
    if (at + kMapWidth < kActuators) visit(at, at + kMapWidth);
  }
}

void add_stages(Random& random, std::span<const float> present, const Build& build, Mirror& mirror,
                Changes& changes) {
  std::vector<float> map(kActuators + 1);
  std::iota(map.begin(), map.end() - 1, 1.0F);
  changes.emplace_back("mirrors.dm.map", Array::from({map.size() / kMapWidth, kMapWidth}, map));
  std::vector<double> dead(kActuators);
  dead[random.whole(0, 9)] = random.whole(0, 1);
  changes.emplace_back("mirrors.dm.dead", dead);
  if (random.chance(0.5))
    changes.emplace_back("mirrors.dm.slaves", Array::from({2, 3}, {12, 11, 0.25, 12, 13, 0.75}));
  changes.emplace_back("mirrors.dm.remove_piston", random.chance(0.5));
  changes.emplace_back("mirrors.dm.offsets.user", build.scale * random.real(-1e-3, 1e-3));
  if (random.chance(0.8)) {
    // The shapes must be as smooth as the present command.
    const std::vector<double> shape(present.begin(), present.end());
    changes.emplace_back("mirrors.dm.offset", shape);
    changes.emplace_back("mirrors.dm.park", shape);
    mirror.neighbour = 0.02 * build.scale;
    for_neighbours([&](size_t one, size_t other) {
      mirror.neighbour = std::max(mirror.neighbour, std::abs(shape[one] - shape[other]));
    });
    mirror.neighbour = std::min<double>(mirror.neighbour * random.real(1, 1.1), FLT_MAX);
    changes.emplace_back("mirrors.dm.limits.neighbour", mirror.neighbour);
  }
  if (build.counts_per_unit == 0) return;
  changes.emplace_back("mirrors.dm.counts.dtype", std::string("int32"));
  changes.emplace_back("mirrors.dm.counts.scale", build.counts_per_unit);
  changes.emplace_back("mirrors.dm.counts.zero", 0.25);
}

std::unique_ptr<Mirror> any_mirror(Random& random, std::span<const float> present, const Build& build) {
  const double scale = build.scale;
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
  if (build.staged) add_stages(random, present, build, *mirror, changes);
  mirror->parameters = small_mirror(changes);
  return mirror;
}

// One that the daemon would accept while at `present`.
std::unique_ptr<Mirror> random_mirror(Random& random, std::span<const float> present, const Build& build) {
  for (int attempt = 0;; ++attempt) {
    try {
      if (auto mirror = any_mirror(random, present, build); !mirror->parameters.first_breach(present))
        return mirror;
    } catch (const InputError& refused) {
      if (attempt > 5000) FAIL(refused.what());
    }
  }
}

class Exercise {
 public:
  Exercise(int seed, double centre, const Build& build)
      : random_(seed),
        build_(build),
        last_(kActuators, static_cast<float>(centre)),
        correction_(kActuators),
        mirror_(random_mirror(random_, last_, build)),
        guard_(mirror_->parameters, last_) {}

  void do_anything() {
    const int action = random_.whole(0, 39);
    if (action == 0) adopt_another_mirror();
    if (action == 1) guard_.release();
    if (action == 2) guard_.interrupt_release();
    if (action == 3 && build_.staged) guard_.add(wild_disturbance());
    if (action == 4 && build_.staged) guard_.ramp_to_added({});
    for (float& value : correction_) value = action < 10 ? 0 : wild_value(action > 25 || !build_.staged);
    send(random_.chance(0.1) ? random_.whole(-1, 1) * kSecondNs : kMillisecondNs, random_.chance(0.5));
  }

  void park() {
    guard_.release_to_park();
    correction_.assign(kActuators, 0);
    for (int tick = 0; guard_.ramping() && tick < 1000; ++tick) send(kMillisecondNs, false);
    REQUIRE_FALSE(guard_.ramping());
    REQUIRE(last_ == mirror_->parameters.park);
  }

  int restrained = 0;  // commands that the neighbour limit held back, but did not stop

 private:
  std::vector<float> wild_disturbance() {
    std::vector<float> shape(kActuators);
    for (float& value : shape) value = wild_value(false) / 4;
    return shape;
  }

  float wild_value(bool wildest) {
    const float special[] = {NAN, -NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -0.0F};
    if (wildest && random_.chance(0.2)) return special[random_.whole(0, 7)];
    return static_cast<float>(random_.real(-build_.scale, build_.scale) * (random_.chance(0.2) ? 1e-12 : 1));
  }

  void adopt_another_mirror() {
    auto next = random_mirror(random_, last_, build_);
    correction_ = wild_disturbance();  // the controller holds only finite ones
    guard_.adopt(next->parameters, correction_, random_.chance(0.5));
    mirror_ = std::move(next);
  }

  // In units of 1 / `scale`, with 0 at `zero`.
  void check(const std::vector<double>& now, const std::vector<double>& before, double scale,
             double zero) const {
    for (size_t at = 0; at < kActuators; ++at) {
      const bool safe =
          now[at] >= mirror_->min[at] * scale + zero && now[at] <= mirror_->max[at] * scale + zero &&
          (mirror_->step.empty() || within_step(now[at], before[at], mirror_->step[at] * scale));
      if (!safe) FAIL("actuator " << at << std::hexfloat << " went from " << before[at] << " to " << now[at]);
    }
    for_neighbours([&](size_t one, size_t other) {
      if (!within_step(now[one], now[other], mirror_->neighbour * scale))
        FAIL("actuators " << one << " and " << other << " parted");
    });
  }

  std::vector<double> counts_of(std::span<const float> command) const {
    std::vector<int32_t> counts(kActuators);
    mirror_->parameters.wire.encode(command, std::as_writable_bytes(std::span(counts)));
    return {counts.begin(), counts.end()};
  }

  void send(int64_t elapsed_ns, bool integrating) {
    const auto command = guard_.command(correction_, elapsed_ns);
    check({command.begin(), command.end()}, {last_.begin(), last_.end()}, 1, 0);
    if (build_.counts_per_unit > 0) check(counts_of(command), counts_of(last_), build_.counts_per_unit, 0.25);
    restrained += guard_.restrained() && !std::ranges::equal(command, last_) ? 1 : 0;
    last_.assign(command.begin(), command.end());
    guard_.conclude(correction_, integrating);
  }

  Random random_;
  Build build_;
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

TEST_CASE("every command is safe, and the mirror can always be parked", "[no_threads]") {
  const std::pair<double, double> centres_and_scales[] = {{0, 1},       {0, 1e-6},  {32'768, 30'000},
                                                          {-100, 0.01}, {0, 1e-36}, {0, 3e38}};
  int restrained = 0;
  for (int seed = 0; seed < 180; ++seed) {
    const auto [centre, scale] = centres_and_scales[seed % std::size(centres_and_scales)];
    CAPTURE(seed, centre, scale);
    const int stages = seed / 60;
    Exercise exercise(seed, centre,
                      {scale, stages > 0, stages == 2 && scale < 1e38 && centre >= 0 ? 300 / scale : 0});
    for (int action = 0; action < 600; ++action) exercise.do_anything();
    exercise.park();
    restrained += exercise.restrained;
  }
  CHECK(restrained > 5000);
}

}  // namespace aortc::test
