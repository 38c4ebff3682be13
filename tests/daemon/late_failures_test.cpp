// The real loop, with a frame that goes wrong once the engine has used it.
#include <sys/eventfd.h>

#include "daemon/loop/loop.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/in_process_loop.hpp"

namespace aortc {
namespace {

constexpr uint64_t kTornFrame = 2, kLoans = 4;

// Frame n is the one value 10^n.
struct TearingSource final : Source {
  bool receive(Delivery& delivery) noexcept override {
    if (std::exchange(just_delivered, !just_delivered) || exhausted()) return false;
    value *= 10;
    delivery = {.header = whole_array_header(DataType::float32, 1, 1),
                .values = std::as_bytes(std::span(&value, 1)),
                .seen_ns = steady_ns(),
                .on_gpu = &value};
    delivery.header.frame = ++frame;
    return true;
  }
  bool still_whole(uint64_t asked) noexcept override { return asked != kTornFrame; }
  bool exhausted() const noexcept override { return frame == kLoans; }

  uint64_t frame = 0;
  float value = 1;
  bool just_delivered = false;
};

struct CommandList final : LocalSink {
  explicit CommandList(std::map<uint64_t, float>& kept) : by_frame(kept) {}
  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override {
    if ((header.flags & kFlagOwnClock) == 0)
      std::memcpy(&by_frame[header.frame], values.data(), sizeof(float));
    return true;
  }
  std::map<uint64_t, float>& by_frame;
};

// Reads the loan only at finish(), as a GPU would.
struct LateReader final : FixedCpuEngine {
  using FixedCpuEngine::FixedCpuEngine;
  bool take_in_place(const void* frame) noexcept override {
    loan = frame;
    return true;
  }
  bool finish(int64_t deadline_ns) noexcept override {
    std::memcpy(buffers().frames[0].data(), loan, sizeof(float));
    ++unarmed;
    return FixedCpuEngine::finish(deadline_ns);
  }
  void rearm() noexcept override { --unarmed; }

  const void* loan = nullptr;
  int unarmed = 0;
};

Parameters summing_loop(bool modal = false, bool fixed_time = true) {
  Settings settings = one_value_settings(1e6);
  settings.set("reconstructor.matrix", Array::from({1, 1}, {-1}));
  settings.set("controller.gain", 1.0);
  settings.set("controller.fixed_time", fixed_time);
  if (modal) settings.set("reconstructor.modes_to_commands", Array::from({1, 1}, {1}));
  return compile(settings);
}

struct LoanRun {
  LoanRun(const Parameters& parameters, Engine& engine) {
    LoopPorts ports;
    ports.sources.push_back(std::make_unique<TearingSource>());
    ports.sinks.push_back(std::make_unique<CommandList>(commands));
    Loop(parameters, engine, std::move(ports), {.start_closed = true, .supervised = false}, inbox, *report)
        .run();
  }

  std::map<uint64_t, float> commands;
  Inbox inbox{.wake = Descriptor(eventfd(0, EFD_NONBLOCK))};
  const std::unique_ptr<LoopReport> report = std::make_unique<LoopReport>();
};

}  // namespace

TEST_CASE("a lent frame that proves torn reaches neither the mirror nor the integrator") {
  const Parameters parameters = summing_loop();
  LateReader engine(parameters);
  const LoanRun run(parameters, engine);
  CHECK(run.commands == std::map<uint64_t, float>{{1, 10}, {3, 1010}, {4, 11010}});
  CHECK(run.report->sensors[0].processed.get() == 3);
  CHECK(run.report->sensors[0].rejected[static_cast<size_t>(Rejection::partial)].get() == 1);
  CHECK(engine.unarmed == 0);
}

TEST_CASE("an engine that does not answer for a side product has failed") {
  const Parameters parameters = summing_loop(/*modal=*/true);
  LateReader engine(parameters);
  const LoanRun run(parameters, engine);
  CHECK(run.commands == std::map<uint64_t, float>{{1, 10}});
  CHECK(run.inbox.engine_failed);
}

TEST_CASE("without fixed_time, a frame that meets no limit asks for no side product") {
  const Parameters parameters = summing_loop(/*modal=*/true, /*fixed_time=*/false);
  LateReader engine(parameters);
  const LoanRun run(parameters, engine);
  CHECK(run.commands == std::map<uint64_t, float>{{1, 10}, {3, 1010}, {4, 11010}});
}

}  // namespace aortc
