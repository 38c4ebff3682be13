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

Parameters resting_at(double offset) {
  Settings settings = one_value_settings(1);
  settings.set("mirrors.dm.offset", offset);
  return compile(settings);
}

}  // namespace

TEST_CASE("the loop reports a change's ramp before its generation") {
  const double offset = GENERATE(0.0, 0.5);
  const Parameters before = resting_at(0), after = resting_at(offset);
  int wrong = 0;
  for (int round = 0; round < 100; ++round) {
    const auto report = std::make_unique<LoopReport>();
    FixedCpuEngine engine(before);
    LoopPorts ports;
    ports.sources.push_back(std::make_unique<SilentUntilChanged>(*report));
    ports.sinks.push_back(std::make_unique<IdleMirror>());
    Inbox inbox{.wake = Descriptor(eventfd(0, EFD_NONBLOCK))};
    Loop loop(before, engine, std::move(ports), {.supervised = false}, inbox, *report);
    const std::jthread running([&] { loop.run(); });
    // The question is posted before this is called, so it watches the change as it happens.
    const auto watch = [&] {
      while (report->generation.get() == 0) {
      }
      wrong += report->loop_status.load().settled == (offset == 0) ? 0 : 1;
    };
    REQUIRE(inbox.handovers.ask({&after, &engine}, watch, [] { return false; }) == Refusal::none);
  }
  CHECK(wrong == 0);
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
