#include "pipeline/mirror/guard.hpp"

#include <cfloat>
#include <cmath>

#include "base/clock.hpp"
#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

using List = std::vector<double>;
using Floats = std::vector<float>;

constexpr int64_t kTickNs = kSecondNs / 64;  // a 32nd of the default ramp
const Floats kZero(3, 0);

Floats copy_of(std::span<const float> values) { return {values.begin(), values.end()}; }

Floats tick(Guard& guard, const Floats& correction = kZero, int64_t elapsed_ns = kTickNs) {
  Floats command = copy_of(guard.command(correction, elapsed_ns));
  guard.conclude(correction, false);
  return command;
}

int ticks_to_settle(Guard& guard, const Floats& correction = kZero) {
  int ticks = 0;
  for (; guard.ramping() && ticks < 100'000; ++ticks) tick(guard, correction);
  return ticks;
}

}  // namespace

TEST_CASE("the start ramp is a straight line that takes ramp_s") {
  const MirrorParameters parameters = small_mirror({{"mirrors.dm.offset", List{1, 0, -0.5}}});
  Guard guard(parameters, kZero);
  CHECK(tick(guard, kZero, 0) == kZero);
  CHECK(tick(guard, kZero, 125 * kMillisecondNs) == Floats{0.25, 0, -0.125});
  CHECK(ticks_to_settle(guard) == 24);
  CHECK(copy_of(guard.present()) == Floats{1, 0, -0.5});
  CHECK_FALSE(Guard(parameters, parameters.offset).ramping());
}

TEST_CASE("a ramp takes longer if the step demands it, and keeps the mirror's shape") {
  const MirrorParameters parameters =
      small_mirror({{"mirrors.dm.offset", List{1, 0, -0.5}}, {"mirrors.dm.limits.step", 0.01}});
  Guard guard(parameters, kZero);
  const Floats first = tick(guard, kZero, 10 * kSecondNs);
  CHECK(first[0] == Approx(0.01).epsilon(0.01));
  CHECK(first[2] == Approx(-first[0] / 2));
  CHECK(1 + ticks_to_settle(guard) == Approx(100).margin(1));
  CHECK(copy_of(guard.present()) == Floats{1, 0, -0.5});
}

TEST_CASE("a ramp of no duration takes one command") {
  const MirrorParameters parameters = small_mirror({{"mirrors.dm.offset", 0.5}, {"safety.ramp_s", 0.0}});
  Guard guard(parameters, kZero);
  CHECK(ticks_to_settle(guard) == 1);
  CHECK(copy_of(guard.present()) == Floats(3, 0.5));
}

TEST_CASE("a ramp ends on its goal even where rounding shortens every step") {
  // Near 40,000 float32 moves in 256ths, so a step of 1.9 of those is a step of one.
  const MirrorParameters parameters = small_mirror({{"mirrors.dm.limits.max", 65'535.0},
                                                    {"mirrors.dm.limits.step", 1.9 / 256},
                                                    {"mirrors.dm.offset", 40'001.0}});
  Guard guard(parameters, Floats(3, 40'000));
  CHECK(ticks_to_settle(guard) == 256);
  CHECK(copy_of(guard.present()) == Floats(3, 40'001));
}

TEST_CASE("a ramp across more than float32 can hold is still a ramp") {
  const MirrorParameters parameters = small_mirror({{"mirrors.dm.limits.min", -FLT_MAX * 1.0},
                                                    {"mirrors.dm.limits.max", FLT_MAX * 1.0},
                                                    {"mirrors.dm.limits.step", 1e38},
                                                    {"mirrors.dm.offset", 0x1p127}});
  Guard guard(parameters, Floats(3, -0x1p127F));
  CHECK(tick(guard, kZero, 8 * kTickNs) == Floats(3, -0x1p126F));
  CHECK(ticks_to_settle(guard) == 24);
}

TEST_CASE("a new offset is reached by a ramp, under the same correction") {
  const MirrorParameters before = small_mirror();
  const MirrorParameters after = small_mirror({{"mirrors.dm.offset", 0.5}});
  const MirrorParameters same_offset = small_mirror({{"mirrors.dm.offset", 0.5}, {"mirrors.dm.park", 1.0}});
  const Floats correction{0.25, 0, -0.25};
  Guard guard(before, kZero);
  tick(guard, correction);
  guard.adopt(after, kZero, false);
  CHECK(tick(guard, correction, 16 * kTickNs) == Floats{0.5, 0.25, 0});
  guard.adopt(same_offset, kZero, false);
  CHECK(ticks_to_settle(guard, correction) == 16);
  CHECK(copy_of(guard.present()) == Floats{0.75, 0.5, 0.25});
}

TEST_CASE("a release ramps the correction away, to the offset or to the park shape") {
  const MirrorParameters parameters = small_mirror({{"mirrors.dm.offset", 0.25}, {"mirrors.dm.park", -0.75}});
  Guard guard(parameters, parameters.offset);
  tick(guard, {0.5, 0, -0.5});

  SECTION("offset") {
    guard.release();
    CHECK(tick(guard, kZero, 16 * kTickNs) == Floats{0.5, 0.25, 0});
    CHECK(ticks_to_settle(guard) == 16);
    CHECK(copy_of(guard.present()) == Floats(3, 0.25));
    CHECK_FALSE(guard.interrupt_release());
  }
  SECTION("park") {
    guard.release_to_park();
    CHECK(ticks_to_settle(guard) == 32);
    CHECK(copy_of(guard.present()) == Floats(3, -0.75));
  }
  SECTION("interrupted, it continues from the present command") {
    guard.release();
    tick(guard, kZero, 16 * kTickNs);
    const Floats left = copy_of(guard.interrupt_release().value());
    CHECK(left == Floats{0.25, 0, -0.25});
    CHECK_FALSE(guard.ramping());
    CHECK(tick(guard, left) == Floats{0.5, 0.25, 0});
  }
}

TEST_CASE("only a release can be interrupted") {
  const MirrorParameters before = small_mirror({{"mirrors.dm.offset", 0.25}});
  const MirrorParameters after = small_mirror({{"mirrors.dm.offset", 0.5}});
  Guard guard(before, kZero);
  CHECK_FALSE(guard.interrupt_release());
  guard.release();
  ticks_to_settle(guard);
  guard.adopt(after, kZero, false);
  CHECK_FALSE(guard.interrupt_release());
  CHECK(ticks_to_settle(guard) == 32);
}

TEST_CASE("the achieved correction is the wanted one, bit for bit, unless a limit acted") {
  const MirrorParameters parameters =
      small_mirror({{"mirrors.dm.offset", 0.75}, {"mirrors.dm.limits.step", 0.5}});
  Guard guard(parameters, parameters.offset);
  const Floats wanted{1e-12F, 0.375, -1};
  CHECK(copy_of(guard.command(wanted, kTickNs)) == Floats{0.75, 1, 0.25});
  CHECK(copy_of(guard.conclude(wanted, true)) == Floats{1e-12F, 0.25, -0.5});
}

TEST_CASE("actuators at either limit count as saturated, but not locked ones") {
  const MirrorParameters parameters =
      small_mirror({{"mirrors.dm.limits.min", List{-1, -1, 0}}, {"mirrors.dm.limits.max", List{1, 1, 0}}});
  Guard guard(parameters, kZero);
  CHECK(guard.saturated_actuators() == 0);
  tick(guard, {2, -2, 2});
  CHECK(guard.saturated_actuators() == 2);
}

TEST_CASE("the default step is a tenth of the stroke, but at least a count") {
  Changes changes{{"mirrors.dm.limits.step", std::nullopt},
                  {"mirrors.dm.limits.min", List{-2.5, -0.25, 0}},
                  {"mirrors.dm.limits.max", List{2.5, 1, 0}}};
  CHECK(small_mirror(changes).step == Floats{0.5, 0.125, 0.5});
  changes.insert(changes.end(),
                 {{"mirrors.dm.counts.dtype", std::string("int16")}, {"mirrors.dm.counts.scale", 4.0}});
  CHECK(small_mirror(changes).step.at(1) == Approx(0.25).epsilon(1e-4));
}

TEST_CASE("a mirror that is found elsewhere ramps to the correction that it held") {
  const MirrorParameters parameters = small_mirror();
  Guard guard(parameters, kZero);
  const Floats held{0.25, 0, 1e30F};
  tick(guard, held);
  guard.place(Floats{-0.25, 0.5, 1}, held);
  CHECK(tick(guard, held, 16 * kTickNs) == Floats{0, 0.25, 1});
  CHECK(ticks_to_settle(guard, held) == 16);
  CHECK(copy_of(guard.present()) == Floats{0.25, 0, 1});
}

TEST_CASE("a mirror outside its limits ramps straight inside, whatever is added") {
  const MirrorParameters parameters = small_mirror(
      {{"mirrors.dm.map", Array::from({1, 3}, {1, 2, 3})}, {"mirrors.dm.limits.neighbour", 0.5}});
  Guard guard(parameters, Floats{4, 0, -2});
  guard.add(Floats{1, 1, 1});
  CHECK(tick(guard, kZero, 16 * kTickNs) == Floats{2, 0, -1});
  CHECK(tick(guard, kZero, 8 * kTickNs) == Floats{1, 0, -0.5});
  CHECK(guard.outside_limits());  // by the neighbour limit alone
  CHECK(tick(guard, kZero, 4 * kTickNs) == Floats{0.5, 0, -0.25});
  CHECK_FALSE(guard.outside_limits());
}

TEST_CASE("non-finite and out-of-limit values are found") {
  const MirrorParameters parameters = small_mirror();
  CHECK(all_finite(Floats{FLT_MAX, -FLT_MAX, 0}));
  CHECK_FALSE(parameters.first_breach(Floats{-1, 0, 1}));
  CHECK(parameters.first_breach(Floats{0, 0, std::nextafter(1.0F, 2.0F)}).value().actuator == 2U);
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    CHECK_FALSE(all_finite(Floats{0, bad, 0}));
    CHECK(parameters.first_breach(Floats{0, bad, 0}).value().actuator == 1U);
  }
}

}  // namespace aortc::test
