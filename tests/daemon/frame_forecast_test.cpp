#include "daemon/loop/frame_forecast.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace aortc {
namespace {

struct SteadyCamera {
  static constexpr int64_t kUs = 1000, kPeriodNs = 2000 * kUs, kLongestNs = 10'000 * kUs;

  SteadyCamera() { send(20); }
  void send(int frames, int64_t interval_ns = kPeriodNs) {
    for (; frames > 0; --frames) forecast.note_frame(last_ns += interval_ns);
  }
  int64_t sleep_us(int64_t after_frame_us) {
    return forecast.sleep_ns(last_ns + after_frame_us * kUs, kLongestNs) / kUs;
  }

  FrameForecast forecast;
  int64_t last_ns = kSecondNs;
};

}  // namespace

TEST_CASE_METHOD(SteadyCamera, "the loop sleeps until just before a frame is due, and again if none comes") {
  CHECK(std::abs(sleep_us(100) - 1500) < 10);
  CHECK(sleep_us(1700) == 0);
  CHECK(sleep_us(2150) == 0);
  CHECK(sleep_us(2250) == 10'000);
}

TEST_CASE_METHOD(SteadyCamera, "the forecast outlasts a lost frame, and follows a new rate") {
  send(1, 2 * kPeriodNs);
  CHECK(std::abs(sleep_us(100) - 1500) < 10);
  send(30, 400 * kUs);
  CHECK(std::abs(sleep_us(50) - 150) < 10);
}

TEST_CASE_METHOD(SteadyCamera, "the loop does not poll for frames that come at random") {
  test::Random random(1);
  int polls = 0;
  for (int frame = 0; frame < 1000; ++frame) {
    send(1, random.whole(100, 8000) * kUs);
    polls += sleep_us(0) < 10'000 ? 1 : 0;
  }
  CHECK(polls < 50);
}

TEST_CASE_METHOD(SteadyCamera, "a loop that lost its core while it polled sleeps for a while") {
  REQUIRE(sleep_us(1700) == 0);
  sleep_us(5000);
  send(3);
  CHECK(sleep_us(1700) == 10'000);
  send(60);
  CHECK(sleep_us(1700) == 0);
}

}  // namespace aortc
