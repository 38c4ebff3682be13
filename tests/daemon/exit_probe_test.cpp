#include "daemon/loop/exit_probe.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace aortc {
namespace {

constexpr int64_t kQueue = 1000;
constexpr int64_t kTurnNs = 100'000;

// A stock ZeroMQ driver behind the kernel's buffer. Once its queue is full it reads on only when half is
// free.
struct QueueingDriver final : Sink {
  bool send(const MessageHeader& /*header*/, std::span<const std::byte> /*values*/) noexcept override {
    if (in_kernel == kernel_room) return false;
    ++in_kernel;
    return true;
  }
  PeerChange poll_peer() noexcept override {
    if (hung_up) return redials && !std::exchange(returned, true) ? PeerChange::attached : PeerChange::none;
    hung_up = half_closed && in_kernel == 0;
    return hung_up ? PeerChange::detached : PeerChange::none;
  }
  bool drained() noexcept override { return in_kernel == 0 || kernel_room > kQueue; }
  size_t commands_in_peer_process() const noexcept override { return kQueue + 100; }
  void finish_sending() noexcept override { half_closed = true; }
  bool peer_read_everything() const noexcept override { return true; }

  void work_until(int64_t now_ns) {
    for (; queued > 0 && busy_until_ns <= now_ns - command_ns; --queued) busy_until_ns += command_ns;
    if (queued == 0) busy_until_ns = now_ns;
    reading = queued <= kQueue / 2 || (reading && queued < kQueue);
    const int64_t read = reading ? std::min(in_kernel, kQueue - queued) : 0;
    in_kernel -= read;
    queued += read;
  }

  int64_t command_ns = 0, kernel_room = 0;
  int64_t in_kernel = 0, queued = 0, busy_until_ns = 0;
  bool redials = true, reading = true, half_closed = false, hung_up = false, returned = false;
};

struct ProbeRun {
  bool known = false;
  int64_t took_ns = 0;
};

ProbeRun probe_with(QueueingDriver& driver, int64_t period_ns) {
  const InScratchDirectory scratch;
  Journal journal("record", WireFormat{.width = 1});
  const std::array<std::byte, sizeof(float)> command{};
  journal.record(command, Knowledge::unknown);
  const auto report = std::make_unique<LoopReport>();
  ExitProbe probe(driver, journal, *report, {.bytes = command}, period_ns, 0);
  int64_t now_ns = 0;
  while (probe.advance(now_ns) == ExitProbe::Outcome::running) driver.work_until(now_ns += kTurnNs);
  return {journal.read().head.knowledge == Knowledge::known, now_ns};
}

TEST_CASE("an exit leaves a silent driver's queue empty, or its position unknown") {
  const int64_t period_us = GENERATE(1000, 10'000);
  const int64_t command_us = GENERATE(20, 900, 1900, 5000, 9900, 30'000);
  QueueingDriver driver;
  driver.command_ns = 1000 * command_us;
  driver.kernel_room = GENERATE(16, 100'000);  // as over ipc, and over TCP
  driver.queued = GENERATE(0, 700);
  CAPTURE(period_us, command_us, driver.kernel_room, driver.queued);
  const ProbeRun run = probe_with(driver, 1000 * period_us);
  if (command_us < period_us) CHECK(run.known);
  if (run.known) CHECK(driver.queued + driver.in_kernel == 0);
}

TEST_CASE("an exit gives up on a silent driver that has hung, however long its queue is") {
  QueueingDriver driver;
  driver.kernel_room = GENERATE(16, 100'000);
  driver.redials = false;
  driver.command_ns = GENERATE(int64_t{0}, 1000 * kSecondNs);  // an endless queue swallows every command
  const ProbeRun run = probe_with(driver, kMillisecondNs);
  CHECK_FALSE(run.known);
  CHECK(run.took_ns <= 3 * kSecondNs);
}

}  // namespace
}  // namespace aortc
