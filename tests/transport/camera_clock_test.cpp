#include "transport/genicam/gvsp/camera_clock.hpp"

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

// A camera at 1 kHz whose clock ticks every 8 ns, behind a network that takes at least 50 us.
struct StampedCamera {
  // Returns how far the frame's time is from its exposure plus the shortest transit.
  int64_t error_ns(int64_t held_up_ns = 0) {
    exposed_ns += kMillisecondNs;
    ticks += ticks_per_frame;
    return clock.utc_ns_of(ticks, 125'000'000, exposed_ns + 50'000 + held_up_ns) - (exposed_ns + 50'000);
  }

  gvsp::CameraClock clock;
  int64_t exposed_ns = 1'800'000'000 * kSecondNs;
  uint64_t ticks = uint64_t{1} << 60, ticks_per_frame = 125'000;
};

}  // namespace

TEST_CASE_METHOD(StampedCamera, "the network's jitter and a crystal's drift stay out of a frame's time") {
  ticks_per_frame += GENERATE(uint64_t{12}, -uint64_t{12});  // 96 parts in a million
  int64_t worst_ns = 0;
  for (int frame = 0; frame < 100'000; ++frame)
    worst_ns = std::max(worst_ns, std::abs(error_ns(frame % 10 * 80'000)));
  CHECK(worst_ns < 5000);
}

TEST_CASE_METHOD(StampedCamera, "a camera's clock that is set is followed within a few frames") {
  CHECK(error_ns() == 0);
  ticks += 125'000'000;
  CHECK(error_ns() == 0);
  ticks -= 125'000'000;
  for (int frame = 0; frame < 8; ++frame) CHECK(error_ns() < -999 * kMillisecondNs);
  CHECK(error_ns() == 0);
}

TEST_CASE("a camera without a clock is timed by the arrival") {
  gvsp::CameraClock clock;
  CHECK(clock.utc_ns_of(0, 1000, 5) == 5);
  CHECK(clock.utc_ns_of(0, 1000, 5 * kSecondNs) == 5 * kSecondNs);
  CHECK(clock.utc_ns_of(1000, 0, 9 * kSecondNs) == 9 * kSecondNs);
}

}  // namespace aortc
