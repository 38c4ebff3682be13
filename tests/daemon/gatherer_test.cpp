#include "daemon/loop/gatherer.hpp"

#include <deque>

#include "config/settings.hpp"
#include "tests/support/catch.hpp"

namespace aortc {
namespace {

constexpr uint32_t kQueuedRows = 3;

// Frames of one pixel a row, a row to a slice. A pixel is 10 * frame + row.
struct QueuedSlices final : Source {
  bool receive(Delivery& delivery) noexcept override {
    if (waiting.empty()) return false;
    pixel[0] = static_cast<std::byte>(10 * waiting.front().frame + waiting.front().first_row);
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
  bool works_apart() const noexcept override { return apart; }
  void stage(const Parameters& /*parameters*/) override {}
  void adopt() noexcept override {}
  void rows_ready(size_t /*sensor*/, uint32_t rows) noexcept override { announced.push_back(rows); }
  bool finish(int64_t /*deadline_ns*/) noexcept override { return true; }
  std::span<const float> side_product(Side /*side*/, std::span<const float> /*vector*/,
                                      int64_t /*deadline_ns*/) noexcept override {
    return {};
  }

  std::vector<int> pixels_of(size_t sensor) const {
    std::vector<int> values;
    for (const std::byte pixel : pixels[sensor]) values.push_back(static_cast<int>(pixel));
    return values;
  }

  std::array<std::array<std::byte, kQueuedRows>, 2> pixels{};
  std::array<std::span<std::byte>, 2> frames{pixels[0], pixels[1]};
  std::array<uint32_t, 2> absent{};
  EngineBuffers shared{.frames = frames, .absent = absent};
  std::vector<uint32_t> announced;
  bool apart = false;
};

struct SlicedCameras {
  explicit SlicedCameras(size_t count) {
    std::vector<std::unique_ptr<Source>> sources;
    for (size_t at = 0; at < count; ++at) {
      parameters.sensors.push_back({.frame = {1, kQueuedRows, DataType::uint8}});
      parameters.syncs.emplace_back();
      queues.push_back(
          static_cast<QueuedSlices*>(sources.emplace_back(std::make_unique<QueuedSlices>()).get()));
    }
    gatherer = std::make_unique<Gatherer>(std::move(sources), *report);
  }

  void poll() {
    if (const auto arrival = gatherer->poll(parameters, &engine)) {
      processed.push_back(arrival->frame);
      gatherer->settle(true);
    }
  }

  void poll_until_idle() {
    do {
      poll();
    } while (!gatherer->idle());
  }

  Parameters parameters;
  std::vector<QueuedSlices*> queues;
  std::unique_ptr<LoopReport> report = std::make_unique<LoopReport>();
  std::unique_ptr<Gatherer> gatherer;
  AnnouncedRows engine;
  std::vector<uint64_t> processed;
};

struct OneCamera : SlicedCameras {
  OneCamera() : SlicedCameras(1) {}
};

struct TwoCameras : SlicedCameras {
  TwoCameras() : SlicedCameras(2) {}
};

}  // namespace

TEST_CASE_METHOD(OneCamera, "an engine that works apart hears of every slice, even out of a backlog") {
  engine.apart = true;
  queues[0]->add(1, 0, kQueuedRows);
  poll();
  CHECK(engine.announced == std::vector<uint32_t>{1, 2, 3});
}

TEST_CASE_METHOD(OneCamera,
                 "the engine starts on slices as they come, but on none of a frame that is skipped") {
  QueuedSlices& camera = *queues[0];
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

TEST_CASE_METHOD(TwoCameras, "the engine works on part of a set only while nothing arrives") {
  queues[0]->add(3, 0, kQueuedRows);
  for (const uint64_t frame : {1, 2}) queues[1]->add(frame, 0, kQueuedRows);
  while (!queues[1]->waiting.empty()) poll();
  CHECK(engine.announced.empty());
  poll_until_idle();
  CHECK(engine.announced == std::vector<uint32_t>{3, 3});

  queues[1]->add(3, 0, kQueuedRows);
  poll();
  CHECK(processed == std::vector<uint64_t>{3});
  CHECK(engine.announced == std::vector<uint32_t>{3, 3, 3});  // the first sensor's work is not done again
}

TEST_CASE_METHOD(TwoCameras, "the engine starts on each camera's slices as they come") {
  engine.apart = GENERATE(false, true);
  for (uint32_t row = 0; row < kQueuedRows; ++row) {
    for (QueuedSlices* camera : {queues[1], queues[0]}) {
      camera->add(1, row, row + 1);
      poll_until_idle();
    }
  }
  CHECK(processed == std::vector<uint64_t>{1});
  CHECK(engine.announced == std::vector<uint32_t>{1, 1, 2, 2, 3, 3});
}

TEST_CASE_METHOD(TwoCameras, "slices keep clear of a frame that waits, and only for as long as it does") {
  engine.apart = GENERATE(false, true);
  queues[1]->add(1, 0, kQueuedRows);
  poll_until_idle();
  engine.announced.clear();
  queues[1]->add(2, 0, 1);
  poll_until_idle();
  CHECK(engine.announced.empty());
  queues[0]->add(1, 0, kQueuedRows);
  poll_until_idle();
  CHECK(processed == std::vector<uint64_t>{1});
  CHECK(engine.pixels_of(1) == std::vector{10, 11, 12});

  engine.announced.clear();
  queues[1]->add(2, 1, 2);
  poll_until_idle();
  CHECK(engine.announced == std::vector<uint32_t>{2});
  CHECK(engine.pixels_of(1) == std::vector{20, 21, 12});
}

TEST_CASE_METHOD(TwoCameras, "an async camera's slices leave the sample that repeats whole") {
  parameters.syncs[1] = {.kind = SyncParameters::Kind::async, .reuse = true, .max_age_ns = kSecondNs};
  queues[1]->add(1, 0, kQueuedRows);
  queues[0]->add(5, 0, kQueuedRows);
  poll_until_idle();
  queues[1]->add(2, 0, 2);
  queues[0]->add(6, 0, kQueuedRows);
  poll_until_idle();
  CHECK(processed == std::vector<uint64_t>{5, 6});
  CHECK(engine.absent[1] == 0);
  CHECK(engine.pixels_of(1) == std::vector{10, 11, 12});
}

TEST_CASE_METHOD(TwoCameras, "a frame that later slices have written over is not repeated") {
  queues[1]->add(1, 0, kQueuedRows);
  queues[1]->add(2, 0, 1);
  poll_until_idle();
  queues[0]->add(1, 0, kQueuedRows);
  poll_until_idle();
  queues[1]->add(2, 1, 2);
  const bool rejected_at_once = GENERATE(false, true);
  if (rejected_at_once) queues[1]->add(2, 1, 2);
  poll();
  gatherer->abandon_before(INT64_MAX);
  parameters.syncs[1] = {.kind = SyncParameters::Kind::async, .reuse = true, .max_age_ns = kSecondNs};
  queues[0]->add(2, 0, kQueuedRows);
  poll_until_idle();
  CHECK(processed == std::vector<uint64_t>{1, 2});
  CHECK(engine.absent[1] == 1);
}

TEST_CASE_METHOD(TwoCameras, "a sliced partner is used although its camera is a frame ahead") {
  queues[0]->add(2, 0, kQueuedRows);
  for (const uint64_t frame : {1, 2, 3}) queues[1]->add(frame, 0, kQueuedRows);
  poll_until_idle();
  CHECK(processed == std::vector<uint64_t>{2});
}

}  // namespace aortc
