#include "transport/direct/backlog_watch.hpp"

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

constexpr int64_t kFramePeriodNs = kMillisecondNs, kLookEveryNs = 10'000;
constexpr size_t kNeverFullBytes = 16384;

// A loop on a clock of its own, and a camera that falls silent after each frame.
struct WatchedLoop {
  // How long the loop holds a frame that was the last of so many bytes. Without a delay it has no stamp.
  int64_t hold_ns(size_t bytes, std::optional<int64_t> delay_ns = {}) {
    const int64_t seen_ns = now_ns += kFramePeriodNs;
    watch.note_read(bytes, /*drained=*/true, kNeverFullBytes, seen_ns);
    watch.note_message({.time_ns = delay_ns ? seen_ns + camera_ahead_ns - *delay_ns : 0, .seen_ns = seen_ns},
                       seen_ns);
    while (watch.worth_waiting(now_ns, seen_ns, false, kFramePeriodNs)) now_ns += kLookEveryNs;
    return now_ns - seen_ns;
  }

  // The same for a frame in ten slices, each of which comes after an empty socket and this long a gap.
  int64_t hold_sliced_ns(int64_t gap_ns, int slices_at_once, bool computes = false) {
    read_slices(gap_ns, slices_at_once, computes);
    const int64_t seen_ns = now_ns;
    while (watch.worth_waiting(now_ns, seen_ns, false, kFramePeriodNs)) now_ns += kLookEveryNs;
    return now_ns - seen_ns;
  }

  // Reads a frame whose slices take `transfer_ns` to trickle in, once its camera has exposed it. Then
  // computes for this long, unless it discards the frame. Returns how late the frame was if it was used.
  std::optional<int64_t> take_trickling_frame(int64_t transfer_ns, int64_t compute_ns) {
    exposed_ns += camera_period_ns;
    now_ns = std::max(now_ns, exposed_ns);
    read_slices(transfer_ns / 9, 1, false, stamps ? exposed_ns + camera_ahead_ns : 0);
    if (watch.worth_waiting(now_ns, now_ns, false, kFramePeriodNs)) return std::nullopt;
    return std::exchange(now_ns, now_ns + compute_ns) - exposed_ns;
  }

  void read_slices(int64_t gap_ns, int slices_at_once, bool computes, int64_t time_ns = 0) {
    ++counter;
    for (int slice = 1; slice <= 10; ++slice) {
      const bool emptied = slice % slices_at_once == 0;
      watch.note_read(20'000, emptied, kNeverFullBytes, now_ns);
      watch.note_message({.frame = counter,
                          .time_ns = time_ns,
                          .seen_ns = now_ns,
                          .ends_frame = slice == 10,
                          .emptied_socket = emptied},
                         now_ns);
      if (!emptied || slice == 10) continue;
      if (!computes) watch.note_idle();
      now_ns += gap_ns;
    }
  }

  void take_three(bool rests, std::optional<int64_t> delay_ns = {}) {
    for (int frame = 0; frame < 3; ++frame) {
      if (rests) watch.note_idle();
      REQUIRE(hold_ns(20'000, delay_ns) == 0);
    }
  }

  direct::BacklogWatch watch;
  int64_t now_ns = kSecondNs, exposed_ns = kSecondNs, camera_ahead_ns = 1000 * kSecondNs;
  int64_t camera_period_ns = kFramePeriodNs;
  uint64_t counter = 0;
  bool stamps = true;
};

}  // namespace

TEST_CASE_METHOD(WatchedLoop, "a restless loop waits a quarter period, if its socket may have been full") {
  take_three(false);
  CHECK(hold_ns(16'000) == 0);
  watch.note_read(10'000, /*drained=*/false, kNeverFullBytes, now_ns);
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
  CHECK(hold_ns(20'000, 2 * kFramePeriodNs) == kFramePeriodNs / 4);
}

TEST_CASE_METHOD(WatchedLoop, "a frame that trickles in is not held, however restless the loop") {
  take_three(false);
  watch.note_read(10'000, /*drained=*/true, kNeverFullBytes, now_ns);
  CHECK(hold_ns(10'000) == 0);
}

TEST_CASE_METHOD(WatchedLoop, "nor is one whose stamp is fresh, unless the stamps outrun the clock") {
  take_three(false, 0);
  CHECK(hold_ns(20'000, kFramePeriodNs / 2) == 0);
  camera_ahead_ns += kSecondNs;
  CHECK(hold_ns(20'000, 0) == kFramePeriodNs / 4);
}

TEST_CASE_METHOD(WatchedLoop, "gaps between slices are a rest only if the camera sets their pace") {
  for (int frame = 0; frame < 8; ++frame) REQUIRE(hold_sliced_ns(kFramePeriodNs / 10, 1) == 0);
  // The camera refills the socket at once, or late and in a burst, or while the loop computes.
  const int way = GENERATE(0, 1, 2);
  const auto hold_backlog_ns = [&] {
    return hold_sliced_ns(way == 0 ? 5000 : kFramePeriodNs, way == 1 ? 2 : 1, way == 2);
  };
  for (int frame = 0; frame < 3; ++frame) REQUIRE(hold_backlog_ns() == 0);
  CHECK(hold_backlog_ns() == kFramePeriodNs / 4);
}

TEST_CASE_METHOD(WatchedLoop, "stamps, or else counters, show a backlog behind slices that trickle in") {
  stamps = GENERATE(true, false);
  const int64_t transfer_ns = GENERATE(450'000, 920'000);
  const int64_t compute_ns = GENERATE(600'000, 1'000'000, 2'000'000);
  int64_t latest_ns = 0, used_ns = 0;
  for (int frame = 0; frame < 1000; ++frame) {
    const std::optional<int64_t> late_ns = take_trickling_frame(transfer_ns, compute_ns);
    latest_ns = std::max(latest_ns, late_ns.value_or(0));
    used_ns += late_ns ? compute_ns : 0;
  }
  // Beyond 10 periods a frame is stale. The counter's baseline is the second frame, which is already late.
  CHECK(latest_ns < (stamps ? 10 : 12) * kFramePeriodNs);
  CHECK(used_ns > 900 * (kFramePeriodNs - transfer_ns));  // of what the reading leaves in 1,000 frames
}

TEST_CASE_METHOD(WatchedLoop, "a clock that is set back costs a camera that sets the pace one catch-up") {
  const auto discarded = [&] {
    int count = 0;
    for (int frame = 0; frame < 100; ++frame) count += take_trickling_frame(450'000, 500'000) ? 0 : 1;
    return count;
  };
  CHECK(discarded() == 0);
  camera_ahead_ns -= 100 * kSecondNs;
  CHECK(discarded() <= 11);
  CHECK(discarded() == 0);
}

TEST_CASE_METHOD(WatchedLoop,
                 "a camera without stamps that is slower than its nominal rate loses few frames") {
  stamps = false;
  camera_period_ns = GENERATE(kFramePeriodNs + 10'000, 3 * kFramePeriodNs / 2);
  int discarded = 0;
  for (int frame = 0; frame < 20'000; ++frame) discarded += take_trickling_frame(450'000, 500'000) ? 0 : 1;
  CHECK(discarded < 200);
}

TEST_CASE_METHOD(WatchedLoop, "stamps that run slow or stand still cost such a camera few frames") {
  const int64_t lag_ns = GENERATE(kFramePeriodNs / 5, kFramePeriodNs);
  int discarded = 0;
  for (int frame = 0; frame < 20'000; ++frame) {
    camera_ahead_ns -= lag_ns;
    discarded += take_trickling_frame(450'000, 500'000) ? 0 : 1;
  }
  CHECK(discarded < 200);
}

}  // namespace aortc
