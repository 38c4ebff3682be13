#include "telemetry/array_feed.hpp"

#include <numeric>

#include "tests/support/catch.hpp"

namespace aortc {
namespace {

struct ListeningOutlet final : Outlet {
  bool publish(std::string_view topic, std::string_view body) override {
    MessageHeader header;
    std::memcpy(&header, body.data(), sizeof header);
    heard.push_back(std::string(topic) + " " + std::to_string(header.sequence));
    return true;
  }
  bool follow_subscribers() override { return true; }
  const std::set<std::string>& subscriptions() const override { return wanted; }

  std::set<std::string> wanted;
  std::vector<std::string> heard;
};

struct FedSlopes {
  // Returns the bytes that the loop copied.
  size_t run_frames(uint64_t count) {
    feed.serve(outlet, false);
    for (uint64_t sequence = 1; sequence <= count; ++sequence) {
      REQUIRE(
          taps.offer(ArrayTaps::number_of(ArrayTaps::Kind::slopes), {.sequence = sequence}, values, false));
    }
    const size_t copied = taps.ring.waiting_bytes();
    feed.serve(outlet, false);
    return copied;
  }

  const std::array<std::byte, 8> values{};
  ArrayTaps taps;
  ArrayFeed feed{taps, {.sensors = {"wfs"}, .mirrors = {"dm"}}};
  ListeningOutlet outlet;
};

}  // namespace

TEST_CASE_METHOD(FedSlopes, "nothing is copied or allocated for arrays that nobody wants") {
  outlet.wanted = {"latency",  "status",   "slopes[0]",  "slopes[01]",          "slopes[-1]",
                   "slopes[1", "slopes[]", "slopes[1]x", "slopes[99999999999]", "slopes.other[1]"};
  CHECK(run_frames(10) == 0);
  feed.serve(outlet, true);
  CHECK_FALSE((taps.ring.allocated() || taps.any_periodic || taps.sample_asked));

  outlet.wanted = {"slopes[1]"};
  CHECK(run_frames(1) > 0);
  outlet.wanted.clear();
  CHECK(run_frames(10) == 0);
  CHECK_FALSE(taps.any_periodic);
}

TEST_CASE_METHOD(FedSlopes, "each period of a topic gets its own frames") {
  outlet.wanted = {"slopes[4]", "slopes[6]"};
  run_frames(12);
  CHECK(outlet.heard == std::vector<std::string>{"slopes[4] 4", "slopes[6] 6", "slopes[4] 8", "slopes[4] 12",
                                                 "slopes[6] 12"});
}

TEST_CASE_METHOD(FedSlopes, "a new period does not begin with a frame that was taken for another") {
  outlet.wanted = {"slopes[4]"};
  feed.serve(outlet, false);
  REQUIRE(taps.offer(ArrayTaps::number_of(ArrayTaps::Kind::slopes), {.sequence = 8}, values, false));
  outlet.wanted.insert("slopes[1]");
  feed.serve(outlet, false);
  CHECK(outlet.heard == std::vector<std::string>{"slopes[4] 8"});
}

TEST_CASE("a ring of bytes wraps around, and takes all of a message or none") {
  ByteRing ring;
  ring.allocate(10);
  std::array<uint8_t, 7> sent{}, received{};
  for (uint8_t round = 0; round < 12; ++round) {
    std::iota(sent.begin(), sent.end(), round);
    const auto bytes = std::as_bytes(std::span(sent)).first(sent.size());
    REQUIRE(ring.try_push({bytes.first(2), bytes.subspan(2)}));
    REQUIRE_FALSE(ring.try_push({bytes.first(2), bytes.first(2)}));
    REQUIRE(ring.waiting_bytes() == sent.size());
    ring.pop(std::as_writable_bytes(std::span(received)));
    REQUIRE(received == sent);
  }
}

}  // namespace aortc
