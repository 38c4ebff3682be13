#include "daemon/loop/stage_clock.hpp"

#include "tests/support/catch.hpp"

namespace aortc {

TEST_CASE("a latency is divided among the host's marks and the engine's work") {
  const FrameMarks marks{
      .seen_ns = 1000, .started_ns = 1100, .finished_ns = 1600, .steered_ns = 1630, .sent_ns = 1700};
  // In the order wait, transfer, slopes, product, command, send.
  CHECK(divide_latency(marks, {{0, 0, 20, 30, 0, 0}}, {{0, 200, 10, 100, 5, 0}}).durations_ns ==
        StageTimes{{185, 250, 30, 130, 35, 70}}.durations_ns);
  // An engine's clock that ran past the host's leaves no wait.
  CHECK(divide_latency(marks, {}, {{0, 200, 10, 400, 5, 0}}).durations_ns ==
        StageTimes{{0, 300, 10, 290, 30, 70}}.durations_ns);
}

}  // namespace aortc
