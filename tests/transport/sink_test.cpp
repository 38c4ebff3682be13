// The Sink interface, as the libzmq sink and the direct sink show it to the loop, against stock peers.
#include <poll.h>

#include <cstring>

#include "base/clock.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/loopback.hpp"
#include "transport/link_kinds.hpp"

namespace aortc {
namespace {

constexpr MessageHeader kCommandShape = whole_array_header(DataType::float32, 5000, 1);
constexpr size_t kWholeReportBytes = sizeof(MessageHeader) + 5000 * sizeof(float);
constexpr int kSinkPatienceMs = 30'000;

// A driver with a context of its own, so that its connection is closed when it is gone.
struct StockDriver {
  StockDriver(zmq::socket_type type, const std::string& address, bool bind, int queue)
      : socket(context, type) {
    socket.set(zmq::sockopt::linger, 1000);
    socket.set(zmq::sockopt::rcvhwm, queue);
    socket.set(zmq::sockopt::rcvtimeo, kSinkPatienceMs);
    if (type == zmq::socket_type::sub) socket.set(zmq::sockopt::subscribe, "");
    bind ? socket.bind(address) : socket.connect(address);
  }

  void send(const std::string& message) { REQUIRE(socket.send(zmq::buffer(message))); }
  // Asking also lets an XSUB or SUB repeat its subscription on a new connection.
  bool has_command() { return (socket.get(zmq::sockopt::events) & ZMQ_POLLIN) != 0; }
  uint64_t next_sequence() {
    MessageHeader header;
    REQUIRE(socket.recv(zmq::buffer(&header, sizeof header)));
    return header.sequence;
  }

  zmq::context_t context;
  zmq::socket_t socket;
};

struct SinkUnderTest {
  SinkUnderTest(const std::string& pattern, bool binds)
      : direct(GENERATE(false, true)),
        tcp(GENERATE(false, true)),
        bind(binds),
        address(tcp ? test::free_tcp_address() : "ipc://" + folder.here + "/link") {
    UNSCOPED_INFO(pattern << " direct " << direct << " tcp " << tcp << " bind " << bind);
    Settings settings;
    settings.add_entry("mirrors", "dm");
    settings.set("mirrors.dm.sink.zmq", address);
    settings.set("mirrors.dm.sink.pattern", pattern);
    settings.set("mirrors.dm.sink.bind", bind);
    settings.set("mirrors.dm.sink.direct", direct);
    sink = read_link({settings, "mirrors.dm.sink"})->open_sink(kCommandShape);
  }

  std::unique_ptr<StockDriver> driver(zmq::socket_type type, int queue = 1000) const {
    return std::make_unique<StockDriver>(type, address, !bind, queue);
  }

  bool wakes(int within_ms) const {
    pollfd wake{sink->wake_fd(), POLLIN, 0};
    return poll(&wake, 1, within_ms) > 0;
  }

  // It sleeps as the loop does, but with no timeout to hide a missing wake-up.
  PeerChange next_change() const {
    while (true) {
      if (const PeerChange change = sink->poll_peer(); change != PeerChange::none) return change;
      REQUIRE(wakes(kSinkPatienceMs));
    }
  }

  // Keeps `waiting` going meanwhile, as its own thread would.
  PeerChange next_arrival_or_departure(StockDriver& waiting) const {
    const int64_t end_ns = steady_ns() + kSinkPatienceMs * kMillisecondNs;
    while (steady_ns() < end_ns) {
      const PeerChange change = sink->poll_peer();
      if (change == PeerChange::attached || change == PeerChange::detached) return change;
      waiting.has_command();
      wakes(1);
    }
    return PeerChange::none;
  }

  std::string next_report() const {
    REQUIRE(next_change() == PeerChange::reported);
    return {reinterpret_cast<const char*>(sink->report().data()), sink->report().size()};
  }

  bool send(uint64_t sequence) const {
    MessageHeader header = kCommandShape;
    header.sequence = sequence;
    return sink->send(header, std::vector<std::byte>(kWholeReportBytes - sizeof header));
  }

  // Sends until a driver that reads nothing makes the sink refuse. Returns the number taken.
  uint64_t fill() const {
    uint64_t taken = 0;
    for (int refusals = 0; refusals < 20 && taken < 5000;) {
      if (send(taken + 1)) {
        ++taken;
      } else {
        ++refusals;
        wakes(2);
        sink->poll_peer();
      }
    }
    REQUIRE(taken < 5000);
    return taken;
  }

  InScratchDirectory folder;
  bool direct, tcp, bind;
  std::string address;
  std::unique_ptr<Sink> sink;
};

zmq::socket_type silent_type(const std::string& pattern) {
  return pattern == "pub" ? zmq::socket_type::sub : zmq::socket_type::pull;
}

TEST_CASE("a sink hands up reports of any likely size in order, from before the subscription to the end") {
  const SinkUnderTest end("pub", true);
  CHECK(end.sink->carries_reports());
  auto driver = end.driver(zmq::socket_type::xsub);
  for (const char* message : {"superseded", "early", "\1"}) driver->send(message);
  REQUIRE(end.next_change() == PeerChange::attached);
  CHECK(end.next_report() == "early");

  const std::vector<size_t> sizes{1, 64, kWholeReportBytes, kWholeReportBytes + 4, 2 * kWholeReportBytes, 63};
  for (const size_t bytes : sizes) driver->send(std::string(bytes, 'A'));
  for (const size_t bytes : sizes) CHECK(end.next_report() == std::string(bytes, 'A'));
  driver->send("last");
  driver.reset();
  CHECK(end.next_report() == "last");
  CHECK(end.next_change() == PeerChange::detached);
}

TEST_CASE("a report wakes the loop, and one poll quietens the descriptor") {
  const SinkUnderTest end("pub", true);
  const auto driver = end.driver(zmq::socket_type::xsub);
  driver->send("\1");
  REQUIRE(end.next_change() == PeerChange::attached);
  int idle_wakes = 0;
  for (uint64_t sequence = 1; sequence <= 200; ++sequence) {
    REQUIRE(end.send(sequence));
    const MessageHeader report{.sequence = driver->next_sequence()};
    REQUIRE(end.sink->poll_peer() == PeerChange::none);
    driver->send({reinterpret_cast<const char*>(&report), sizeof report});
    if (sequence == 1) end.sink->expect_report();
    while (end.wakes(kSinkPatienceMs) && end.sink->poll_peer() != PeerChange::reported) ++idle_wakes;
    REQUIRE(std::memcmp(end.sink->report().data(), &report, sizeof report) == 0);
    REQUIRE(end.sink->poll_peer() == PeerChange::none);
  }
  CHECK(idle_wakes < 50);
}

TEST_CASE("a second peer gets nothing until the first has gone, and then comes in by itself") {
  const std::string pattern = GENERATE("pub", "push");
  const SinkUnderTest end(pattern, true);
  auto first = end.driver(silent_type(pattern));
  REQUIRE(end.next_change() == PeerChange::attached);
  const auto second = end.driver(silent_type(pattern));
  for (uint64_t sequence = 1; sequence <= 3; ++sequence) {
    REQUIRE(end.next_change() == PeerChange::turned_away);
    REQUIRE(end.send(sequence));
    CHECK(first->next_sequence() == sequence);
    CHECK(!second->has_command());
  }
  first.reset();
  REQUIRE(end.next_arrival_or_departure(*second) == PeerChange::detached);
  REQUIRE(end.next_arrival_or_departure(*second) == PeerChange::attached);
  REQUIRE(end.send(4));
  CHECK(second->next_sequence() == 4);
}

TEST_CASE("a peer that is replaced between two polls is lost first, and leaves its successor nothing") {
  const std::string pattern = GENERATE("pub", "push");
  const SinkUnderTest end(pattern, GENERATE(true, false));
  auto driver = end.driver(silent_type(pattern), 1);
  REQUIRE(end.next_arrival_or_departure(*driver) == PeerChange::attached);
  end.fill();
  driver.reset();
  driver = end.driver(silent_type(pattern));
  // Long enough for libzmq to redial by itself, if it were left to.
  zmq_pollitem_t command{driver->socket.handle(), -1, ZMQ_POLLIN, 0};
  CHECK(zmq_poll(&command, 1, 300) == 0);
  std::ignore = end.send(8888);
  REQUIRE(end.next_arrival_or_departure(*driver) == PeerChange::detached);
  REQUIRE(end.next_arrival_or_departure(*driver) == PeerChange::attached);
  REQUIRE(end.send(9999));
  CHECK(driver->next_sequence() == 9999);
}

TEST_CASE("a sink is drained only once a peer that had stopped has taken everything") {
  const std::string pattern = GENERATE("pub", "push");
  const bool binds = GENERATE(true, false);
  const SinkUnderTest end(pattern, binds);
  const auto driver = end.driver(silent_type(pattern), 1);
  REQUIRE(end.next_arrival_or_departure(*driver) == PeerChange::attached);
  CHECK(end.sink->peer_mixes_connections() == !binds);
  CHECK(end.sink->hidden_commands() == (end.tcp ? 2772 : 1100));
  const uint64_t taken = end.fill();
  CHECK(!end.sink->drained());
  for (uint64_t sequence = 1; sequence <= taken; ++sequence) {
    while (!driver->has_command()) REQUIRE(end.sink->poll_peer() == PeerChange::none);
    REQUIRE(driver->next_sequence() == sequence);
  }
  // A spurious retransmission on a busy machine lasts until it is acknowledged.
  const int64_t end_ns = steady_ns() + kSinkPatienceMs * kMillisecondNs;
  while (!end.sink->drained()) REQUIRE(steady_ns() < end_ns);

  int undrained = 0;
  for (uint64_t sequence = 1; sequence <= 100; ++sequence) {
    REQUIRE(end.send(sequence));
    REQUIRE(driver->next_sequence() == sequence);
    // libzmq's thread may need a moment to let the command go, but far less than a delayed ACK takes.
    for (int waits = 0; !end.direct && waits < 10 && !end.sink->drained(); ++waits) poll(nullptr, 0, 1);
    undrained += end.sink->drained() ? 0 : 1;
  }
  CHECK(undrained < 10);
}

}  // namespace
}  // namespace aortc
