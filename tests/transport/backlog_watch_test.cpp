#include "transport/direct/backlog_watch.hpp"

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

constexpr int64_t kFramePeriodNs = kMillisecondNs, kLookEveryNs = 10'000;

// A loop on a clock of its own, and a camera that falls silent after each frame.
struct WatchedLoop {
  // How long the loop holds a frame that was the last of so many bytes. Without a delay it has no stamp.
  int64_t hold_ns(size_t bytes, std::optional<int64_t> delay_ns = {}) {
    const int64_t seen_ns = now_ns += kFramePeriodNs;
    watch.note_message(bytes, delay_ns ? seen_ns + camera_ahead_ns - *delay_ns : 0, seen_ns);
    while (watch.worth_waiting(now_ns, seen_ns, false, kFramePeriodNs)) now_ns += kLookEveryNs;
    return now_ns - seen_ns;
  }

  void take_three(bool rests, std::optional<int64_t> delay_ns = {}) {
    for (int frame = 0; frame < 3; ++frame) {
      if (rests) watch.note_idle();
      REQUIRE(hold_ns(20'000, delay_ns) == 0);
    }
  }

  direct::BacklogWatch watch;
  int64_t now_ns = kSecondNs, camera_ahead_ns = 1000 * kSecondNs;
};

}  // namespace

TEST_CASE_METHOD(WatchedLoop, "a restless loop waits a quarter period, if its socket may have been full") {
  take_three(false);
  CHECK(hold_ns(16'000) == 0);
  watch.note_message(10'000, 0, now_ns);
  CHECK(hold_ns(10'000) == kFramePeriodNs / 4);
  take_three(false);  // that wait was in vain
}

TEST_CASE_METHOD(WatchedLoop, "a frame that its stamp shows to be old is held through a pause") {
  take_three(false, 0);
  CHECK(hold_ns(20'000, 5 * kFramePeriodNs) == 10 * kMillisecondNs);
  CHECK(hold_ns(20'000, 5 * kFramePeriodNs) == 10 * kMillisecondNs);
  CHECK(hold_ns(20'000, 2 * kFramePeriodNs) == kFramePeriodNs / 4);
}

TEST_CASE_METHOD(WatchedLoop,
                 "a camera's clock that is set back holds up no loop that rests, then or later") {
  take_three(true, 0);
  camera_ahead_ns -= 100 * kSecondNs;
  take_three(true, 0);
  take_three(false, 0);
  CHECK(hold_ns(20'000, 0) == kFramePeriodNs / 4);
}

}  // namespace aortc
