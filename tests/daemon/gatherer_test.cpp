#include "daemon/loop/gatherer.hpp"

#include <deque>

#include "config/settings.hpp"
#include "tests/support/catch.hpp"

namespace aortc {
namespace {

constexpr uint32_t kQueuedRows = 3;

// Frames of one pixel a row, a row to a slice.
struct QueuedSlices final : Source {
  bool receive(Delivery& delivery) noexcept override {
    if (waiting.empty()) return false;
    delivery = {.header = waiting.front(), .values = pixel};
    waiting.pop_front();
    return true;
  }

  void add(uint64_t frame, uint32_t first_row, uint32_t end_row) {
    for (uint32_t row = first_row; row < end_row; ++row) {
      waiting.push_back({.dtype = DataType::uint8,
                         .width = 1,
                         .height = kQueuedRows,
                         .first_row = row,
                         .rows = 1,
                         .frame = frame});
    }
  }

  std::deque<MessageHeader> waiting;
  std::array<std::byte, 1> pixel{};
};

struct AnnouncedRows final : Engine {
  std::string name() const override { return {}; }
  std::string description() const override { return {}; }
  const EngineBuffers& buffers() const noexcept override { return shared; }
  void stage(const Parameters& /*parameters*/) override {}
  void adopt() noexcept override {}
  void rows_ready(size_t /*sensor*/, uint32_t rows) noexcept override { announced.push_back(rows); }
  bool finish(int64_t /*deadline_ns*/) noexcept override { return true; }

  std::array<std::byte, kQueuedRows> pixels{};
  std::array<std::span<std::byte>, 1> frames{pixels};
  EngineBuffers shared{.frames = frames};
  std::vector<uint32_t> announced;
};

}  // namespace

TEST_CASE("the engine starts on slices as they come, but on none of a frame that is skipped") {
  Parameters parameters{.sensors = {{.frame = {1, kQueuedRows, DataType::uint8}}}, .syncs = {{}}};
  std::vector<std::unique_ptr<Source>> sources;
  auto& camera = static_cast<QueuedSlices&>(*sources.emplace_back(std::make_unique<QueuedSlices>()));
  const auto report = std::make_unique<LoopReport>();
  Gatherer gatherer(std::move(sources), *report);
  AnnouncedRows engine;
  std::vector<uint64_t> processed;
  const auto poll = [&] {
    if (const auto arrival = gatherer.poll(parameters, &engine)) {
      processed.push_back(arrival->frame);
      gatherer.settle(true);
    }
  };

  for (uint32_t row = 0; row < kQueuedRows; ++row) {
    camera.add(1, row, row + 1);
    poll();
  }
  CHECK(engine.announced == std::vector<uint32_t>{1, 2, 3});

  engine.announced.clear();
  for (const uint64_t frame : {2, 3, 4}) camera.add(frame, 0, kQueuedRows);
  while (!camera.waiting.empty()) poll();
  CHECK(processed == std::vector<uint64_t>{1, 4});
  CHECK(engine.announced == std::vector<uint32_t>{3});
}

}  // namespace aortc
