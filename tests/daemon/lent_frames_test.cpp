// A stream whose frames an engine reads in place, with a second mapping in the place of the GPU's.
#include <sys/mman.h>

#include <thread>

#include "daemon/loop/gatherer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "transport/shm/lending_policy.hpp"
#include "transport/shm/shm_transport.hpp"
#include "transport/shm/stream_window.hpp"

namespace aortc {
namespace {

constexpr FrameFormat kLentFormat{4, 4, DataType::uint8};

GpuWindow map_again(int descriptor, size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
  return {static_cast<const std::byte*>(memory), [=](const std::byte*) { munmap(memory, bytes); }};
}

struct BorrowingEngine final : Engine {
  std::string name() const override { return {}; }
  std::string description() const override { return {}; }
  const EngineBuffers& buffers() const noexcept override { return shared; }
  void stage(const Parameters& /*parameters*/) override {}
  void adopt() noexcept override {}
  void begin(size_t /*sensor*/) noexcept override { borrowed = nullptr; }
  bool take_in_place(const void* frame) noexcept override {
    if (willing) borrowed = static_cast<const std::byte*>(frame);
    return willing;
  }
  bool finish(int64_t /*deadline_ns*/) noexcept override { return true; }
  std::span<const float> side_product(Side /*side*/, std::span<const float> /*vector*/,
                                      int64_t /*deadline_ns*/) noexcept override {
    return {};
  }
  int last_pixel() const {
    return static_cast<int>((borrowed != nullptr ? borrowed : own.data())[own.size() - 1]);
  }

  bool willing = true;
  const std::byte* borrowed = nullptr;
  std::array<std::byte, 16> own{};
  std::array<std::span<std::byte>, 1> frames{own};
  std::array<uint32_t, 1> absent{};
  EngineBuffers shared{.frames = frames, .absent = absent};
};

struct LendingCamera {
  explicit LendingCamera(const OpenWindow& open_window = map_again) {
    options.file = folder.here + "/cam.im.shm";
    options.create = true;
    writer = make_shm_sink(options, header);
    while (writer->poll_peer() != PeerChange::attached) std::this_thread::yield();
    write(0);
    while (!std::filesystem::exists(options.file)) std::this_thread::yield();
    std::vector<std::unique_ptr<Source>> sources;
    sources.push_back(make_shm_source(options, true, open_window));
    gatherer.emplace(std::move(sources), *report);
    parameters.sensors.push_back({.frame = kLentFormat});
    parameters.syncs.emplace_back();
  }

  void write(int level) const {
    const std::vector pixels(kLentFormat.bytes(), static_cast<std::byte>(level));
    REQUIRE(writer->send(header, pixels));
  }

  void take_frame() {
    const auto taken = gatherer->poll(parameters, &engine);
    REQUIRE(taken);
    arrival = *taken;
  }

  void pass_to_engine(int level) {
    write(level);
    take_frame();
    CHECK(engine.last_pixel() == level);
  }

  bool conclude() {
    const bool whole = gatherer->confirm(parameters);
    if (whole) gatherer->settle(true);
    return whole;
  }

  uint64_t torn() const { return report->sensors[0].rejected[static_cast<size_t>(Rejection::partial)].get(); }

  const InScratchDirectory folder;
  const MessageHeader header = whole_array_header(kLentFormat.dtype, kLentFormat.width, kLentFormat.height);
  ShmOptions options;
  std::unique_ptr<Sink> writer;
  std::unique_ptr<LoopReport> report = std::make_unique<LoopReport>();
  Parameters parameters;
  BorrowingEngine engine;
  std::optional<Gatherer> gatherer;
  Arrival arrival;
};

}  // namespace

TEST_CASE("a lent frame is not copied, unless the engine has no use for the loan") {
  LendingCamera camera;
  camera.pass_to_engine(7);
  CHECK(camera.engine.own.back() == std::byte{0});
  CHECK(camera.conclude());
  camera.engine.willing = false;
  camera.pass_to_engine(8);
  camera.write(9);
  CHECK(camera.conclude());
}

TEST_CASE("a lent frame that is overwritten is rejected, and the next are copied") {
  LendingCamera camera;
  camera.pass_to_engine(7);
  camera.write(8);
  CHECK_FALSE(camera.conclude());

  REQUIRE(camera.gatherer->poll(camera.parameters, &camera.engine));
  camera.write(9);
  CHECK(camera.engine.last_pixel() == 8);
  CHECK(camera.conclude());
  const SensorReport& counts = camera.report->sensors[0];
  CHECK(std::array{counts.processed.get(), counts.skipped.get(), camera.torn()} ==
        std::array<uint64_t, 3>{1, 0, 1});
}

TEST_CASE("a lent frame that is overwritten only before the recorder has it is no tear") {
  LendingCamera camera;
  const auto spoil_record = [&](int level) {
    REQUIRE(camera.conclude());
    camera.write(level);
    CHECK_FALSE(camera.gatherer->still_whole(camera.arrival));
    camera.take_frame();
  };
  camera.pass_to_engine(7);
  spoil_record(8);
  CHECK(camera.engine.borrowed != nullptr);

  SECTION("a real tear still counts") {
    camera.write(9);
    CHECK_FALSE(camera.conclude());
    camera.take_frame();
    CHECK(camera.engine.borrowed == nullptr);
    CHECK(camera.torn() == 1);
  }
  SECTION("if it happens again, frames are copied so that the recorder gets them") {
    spoil_record(9);
    CHECK(camera.conclude());
    camera.write(10);
    CHECK(camera.gatherer->still_whole(camera.arrival));
    CHECK(camera.engine.last_pixel() == 9);
    CHECK(camera.torn() == 0);
  }
}

TEST_CASE("copies grow tenfold while tears follow at once, and start over after a good spell") {
  shm::LendingPolicy policy;
  const auto copies_after_tear = [&](uint64_t lent_first) {
    for (uint64_t frame = 0; frame < lent_first; ++frame) policy.lends_next();
    policy.note_tear();
    uint64_t copies = 0;
    while (!policy.lends_next()) ++copies;
    return copies;
  };
  CHECK(copies_after_tear(1) == 10'000);
  CHECK(copies_after_tear(0) == 100'000);
  CHECK(copies_after_tear(50) == 1'000'000);
  CHECK(copies_after_tear(20'000) == 10'000);
}

TEST_CASE("a window closes when its stream is emptied, even if it is filled again as it was") {
  const LendingCamera camera;
  const std::string content = read_file(camera.options.file);
  const auto stream = shm::Stream::open(write_file("unwatched", content), shm::Access::read);
  const shm::StreamWindow window(*stream, map_again);
  CHECK(window.slice(0) != nullptr);
  CHECK(read_file("unwatched") == content);
  write_file("unwatched", content);
  REQUIRE(stream->intact());
  CHECK_FALSE(window.current());
  CHECK(window.slice(0) == nullptr);
}

TEST_CASE("frames are copied where the driver refuses a window") {
  LendingCamera camera([](int, size_t) -> GpuWindow { throw std::runtime_error("refused"); });
  camera.pass_to_engine(7);
  CHECK(camera.engine.borrowed == nullptr);
  CHECK(camera.conclude());
}

}  // namespace aortc
