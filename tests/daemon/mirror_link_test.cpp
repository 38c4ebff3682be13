#include "daemon/loop/mirror_link.hpp"

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

// A silent peer, which reads when the test says so.
struct PacedSink final : LocalSink {
  bool send(const MessageHeader& /*header*/, std::span<const std::byte> /*values*/) noexcept override {
    has_read = false;
    return true;
  }
  bool drained() noexcept override { return has_read; }

  bool has_read = true;
};

TEST_CASE("a silent peer lags only if it leaves commands unread, however busy the loop is") {
  const bool reads = GENERATE(true, false);
  const auto report = std::make_unique<LoopReport>();
  auto owned = std::make_unique<PacedSink>();
  PacedSink& sink = *owned;
  MirrorLink link(std::move(owned), {.width = 1}, {}, {}, kMillisecondNs, nullptr, *report);
  for (uint64_t sequence = 1; sequence <= 20; ++sequence) {
    // The next frame is always waiting, so the peer reads only while the engine works.
    link.poll(0);
    sink.has_read = reads;
    const std::array command{static_cast<float>(sequence)};
    REQUIRE(link.send({.sequence = sequence}, command));
    link.note_sent(0);
    CHECK(link.lagging() == (!reads && sequence > 8));
  }
}

TEST_CASE("a silent peer that binds gets time to apply its old queue, even once its position is stated") {
  struct DialledSink final : Sink {
    bool send(const MessageHeader& /*header*/, std::span<const std::byte> /*values*/) noexcept override {
      return true;
    }
    PeerChange poll_peer() noexcept override { return std::exchange(change, PeerChange::none); }
    bool peer_mixes_connections() const noexcept override { return true; }
    size_t commands_in_peer_process() const noexcept override { return 1000; }

    PeerChange change = PeerChange::attached;
  };
  const auto [command_ms, wait_ms] = GENERATE(table<int64_t, int64_t>({{1, 2000}, {10, 10'000}}));
  const auto report = std::make_unique<LoopReport>();
  auto owned = std::make_unique<DialledSink>();
  DialledSink& sink = *owned;
  MirrorLink link(std::move(owned), {.width = 1}, {}, {}, command_ms * kMillisecondNs, nullptr, *report);
  const std::array command{0.5F};
  link.poll(0);
  REQUIRE(link.takes_commands());
  for (uint64_t sequence = 1; sequence <= 2; ++sequence) {
    REQUIRE(link.send({.sequence = sequence}, command));
    link.note_sent(0);
  }
  sink.change = PeerChange::detached;
  link.poll(0);
  REQUIRE_FALSE(link.known());

  link.place(command);
  sink.change = PeerChange::attached;
  link.poll(0);
  link.poll((wait_ms - 1) * kMillisecondNs);
  CHECK_FALSE(link.takes_commands());
  link.poll(wait_ms * kMillisecondNs);
  CHECK(link.takes_commands());
}

}  // namespace
}  // namespace aortc
