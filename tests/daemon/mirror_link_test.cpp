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
  MirrorLink link(std::move(owned), {.width = 1}, {}, {}, nullptr, *report);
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

TEST_CASE("a silent peer that binds gets time to apply its old queue before it is sent more") {
  struct DialledSink final : Sink {
    bool send(const MessageHeader& /*header*/, std::span<const std::byte> /*values*/) noexcept override {
      return true;
    }
    PeerChange poll_peer() noexcept override { return std::exchange(change, PeerChange::none); }
    bool peer_mixes_connections() const noexcept override { return true; }

    PeerChange change = PeerChange::attached;
  };
  const bool was_sent_something = GENERATE(true, false);
  const auto report = std::make_unique<LoopReport>();
  MirrorLink link(std::make_unique<DialledSink>(), {.width = 1}, {}, {}, nullptr, *report);
  if (was_sent_something) link.place(std::array{0.5F});
  link.poll(kSecondNs);
  link.poll(kSecondNs + 1500 * kMillisecondNs);
  CHECK(link.takes_commands() == !was_sent_something);
  link.poll(4 * kSecondNs);
  CHECK(link.takes_commands());
}

}  // namespace
}  // namespace aortc
