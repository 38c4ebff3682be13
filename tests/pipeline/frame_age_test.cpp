#include "pipeline/checks/frame_age.hpp"

#include "base/clock.hpp"
#include "tests/support/catch.hpp"

namespace aortc {
namespace {

// A camera at 1 kHz, with the default margin of 10 ms.
class AgedCamera {
 public:
  // How many of so many frames are stale. Each comes `interval_us` after the last, and is `older_us` older.
  int stale_among(int frames, int64_t interval_us = 1000, int64_t older_us = 0) {
    int stale = 0;
    for (int at = 0; at < frames; ++at) {
      now_ns_ += 1000 * interval_us + away_ns;
      if (age_ns) *age_ns += 1000 * older_us;
      const FrameAgeCheck::Frame frame{.now_ns = now_ns_,
                                       .age_ns = age_ns,
                                       .unread_ns = std::exchange(away_ns, 0),
                                       .overtook_others = std::exchange(skipped_, false)};
      stale += check_.is_stale(frame, kMillisecondNs, 10 * kMillisecondNs) ? 1 : 0;
    }
    return stale;
  }

  // The loop looks every millisecond for so long, and takes no frame.
  void look(int milliseconds, bool skipping) {
    skipped_ |= skipping;
    for (int at = 0; at < milliseconds; ++at) {
      now_ns_ += kMillisecondNs + away_ns;
      check_.note_away(now_ns_, kMillisecondNs + std::exchange(away_ns, 0), skipped_);
    }
  }

  std::optional<int64_t> age_ns;
  int64_t away_ns = 0;  // before the next frame

 private:
  FrameAgeCheck check_;
  int64_t now_ns_ = kSecondNs;
  bool skipped_ = false;
};

TEST_CASE("a stamped backlog is stale until it is within the margin") {
  AgedCamera camera;
  camera.age_ns = 3 * kMillisecondNs;
  CHECK(camera.stale_among(100) == 0);
  *camera.age_ns += 3 * kSecondNs;
  CHECK(camera.stale_among(3000, 500, -1000) == 2989);
  CHECK(camera.stale_among(100) == 0);
}

TEST_CASE("a clock that drifts makes no frame stale, but a queue that grows does") {
  AgedCamera camera;
  camera.age_ns = 0;
  CHECK(camera.stale_among(100'000, 2000, 1) == 0);
  CHECK(camera.stale_among(500, 1030, 30) > 100);
  CHECK(camera.stale_among(5000, 1030, 30) == 5000);
}

TEST_CASE("a clock that is set costs a second of frames, or none") {
  AgedCamera camera;
  camera.age_ns = 0;
  CHECK(camera.stale_among(100) == 0);
  camera.age_ns = 37 * kSecondNs;
  CHECK(camera.stale_among(3000) == 1000);
  camera.age_ns = 0;
  CHECK(camera.stale_among(3000) == 0);
  camera.age_ns = 11 * kMillisecondNs;
  CHECK(camera.stale_among(1) == 1);
}

TEST_CASE("stamps that are far from our clock are not judged") {
  AgedCamera camera;
  camera.age_ns = 1000 * kSecondNs;
  CHECK(camera.stale_among(1000, 20'000, 19'000) == 0);
}

TEST_CASE("an unstamped backlog is stale until frames keep their pace") {
  AgedCamera camera;
  CHECK(camera.stale_among(100) == 0);
  camera.away_ns = 9 * kMillisecondNs;
  CHECK(camera.stale_among(100) == 0);
  camera.away_ns = 3 * kSecondNs;
  CHECK(camera.stale_among(1000, 100) == 1000);
  CHECK(camera.stale_among(1, 5000) == 1);  // a pause between two batches
  CHECK(camera.stale_among(1000, 100) == 1000);
  CHECK(camera.stale_among(100) == 9);
}

TEST_CASE("the end of an unstamped backlog is stale, however long the loop took to skip to it") {
  AgedCamera camera;
  CHECK(camera.stale_among(100) == 0);
  camera.away_ns = kSecondNs;
  if (GENERATE(false, true)) CHECK(camera.stale_among(1) == 1);
  camera.look(GENERATE(5, 300, 3000), /*skipping=*/true);
  CHECK(camera.stale_among(1) == 1);
  CHECK(camera.stale_among(100) < 10);
}

TEST_CASE("a time away during which the camera sent nothing makes no later frame stale") {
  AgedCamera camera;
  CHECK(camera.stale_among(100) == 0);
  camera.away_ns = kSecondNs;
  camera.look(300, /*skipping=*/false);
  camera.look(1, /*skipping=*/true);
  CHECK(camera.stale_among(100) == 0);
}

TEST_CASE("a simulator that outruns the nominal rate loses no more time than the loop was away") {
  AgedCamera camera;
  CHECK(camera.stale_among(100, 100) == 0);
  camera.away_ns = 50 * kMillisecondNs;
  CHECK(camera.stale_among(10'000, 100) == 500);
}

}  // namespace
}  // namespace aortc
