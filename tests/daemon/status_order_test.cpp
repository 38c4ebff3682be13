// A client waits for a change by its generation, and then for `settled`. It must not be told both too soon.
#include <sys/eventfd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "daemon/loop/loop.hpp"
#include "telemetry/status.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/in_process_loop.hpp"

namespace aortc {
namespace {

struct SilentUntilChanged final : Source {
  explicit SilentUntilChanged(const LoopReport& watched) : report(watched) {}
  bool receive(Delivery& /*delivery*/) noexcept override { return false; }
  bool exhausted() const noexcept override { return report.generation.get() > 0; }
  const LoopReport& report;
};

struct IdleMirror final : LocalSink {
  bool send(const MessageHeader& /*header*/, std::span<const std::byte> /*values*/) noexcept override {
    return true;
  }
};

// The loop calls feedback_ready() in the middle of a change.
struct PeekingEngine final : FixedCpuEngine {
  PeekingEngine(const Parameters& parameters, const LoopReport& watched)
      : FixedCpuEngine(parameters), report(watched) {}
  void feedback_ready() noexcept override {
    if (report.generation.get() > 0 && !settled_when_changed)
      settled_when_changed = bool{report.loop_status.load().settled};
  }

  const LoopReport& report;
  std::optional<bool> settled_when_changed;
};

Parameters resting_at(double offset) {
  Settings settings = one_value_settings(1);
  settings.set("mirrors.dm.offset", offset);
  return compile(settings);
}

}  // namespace

TEST_CASE("the loop reports a change's ramp before its generation") {
  const double offset = GENERATE(0.0, 0.5);
  const Parameters before = resting_at(0), after = resting_at(offset);
  const auto report = std::make_unique<LoopReport>();
  PeekingEngine engine(before, *report);
  LoopPorts ports;
  ports.sources.push_back(std::make_unique<SilentUntilChanged>(*report));
  ports.sinks.push_back(std::make_unique<IdleMirror>());
  Inbox inbox{.wake = Descriptor(eventfd(0, EFD_NONBLOCK))};
  Loop loop(before, engine, std::move(ports), {.supervised = false}, inbox, *report);
  std::thread running([&] { loop.run(); });
  const auto refusal = inbox.handovers.ask(
      {&after, &engine}, [] {}, [] { return false; });
  running.join();

  CHECK(refusal == Refusal::none);
  CHECK(engine.settled_when_changed == (offset == 0));
}

TEST_CASE("a status never joins a new generation to an old `settled`") {
  const auto report = std::make_unique<LoopReport>();
  int too_soon = 0;
  for (uint64_t generation = 1; generation <= 3000; ++generation) {
    report->loop_status.store({.settled = true});
    const std::jthread change([&] {
      report->loop_status.store({.settled = false}, std::memory_order_release);
      report->generation.add();
    });
    nlohmann::json status = status_of(*report, {});
    while (status.at("generation") != generation) status = status_of(*report, {});
    too_soon += status.at("settled").get<bool>() ? 1 : 0;
  }
  CHECK(too_soon == 0);
}

}  // namespace aortc
