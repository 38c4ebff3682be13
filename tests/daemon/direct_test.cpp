// What no peer can see of direct links: where the values land, and when they count as seen.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>

#include <cstring>
#include <random>

#include "base/clock.hpp"
#include "daemon/loop/gatherer.hpp"
#include "pipeline/cpu/cpu_engine.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/loopback.hpp"
#include "transport/direct/direct_transport.hpp"

namespace aortc {
namespace {

using namespace std::string_literals;
using Pixels = std::vector<std::byte>;

constexpr MessageHeader kLarge = whole_array_header(DataType::uint16, 820, 800);
constexpr MessageHeader kSmall = whole_array_header(DataType::uint8, 200, 200);

size_t row_bytes(const MessageHeader& shape) { return shape.width * value_bytes(shape.dtype); }

Pixels pixels_of(const MessageHeader& shape, uint64_t frame) {
  std::mt19937_64 random(frame);
  Pixels pixels(row_bytes(shape) * shape.height);
  for (size_t at = 0; at < pixels.size(); at += sizeof(uint64_t)) {
    const uint64_t word = random();
    std::memcpy(&pixels[at], &word, sizeof word);
  }
  return pixels;
}

bool same(std::span<const std::byte> one, std::span<const std::byte> other) {
  return one.size() == other.size() && std::memcmp(one.data(), other.data(), one.size()) == 0;
}

ZmqOptions options_for(const std::string& address, const std::string& pattern, bool bind) {
  const bool source = pattern == "sub" || pattern == "pull";
  const std::string section = source ? "sensors.one.source" : "mirrors.one.sink";
  Settings settings;
  settings.add_entry(source ? "sensors" : "mirrors", "one");
  settings.set(section + ".zmq", address);
  settings.set(section + ".pattern", pattern);
  settings.set(section + ".bind", bind);
  return {settings, section};
}

struct BothEnds {
  BothEnds(bool tcp, bool publish, bool camera_binds)
      : address(tcp ? test::free_tcp_address() : "ipc://" + folder.here + "/link"),
        camera(make_direct_sink(options_for(address, publish ? "pub" : "push", camera_binds), kLarge)),
        source(make_direct_source(options_for(address, publish ? "sub" : "pull", !camera_binds))) {
    Delivery none;
    do {
      await();
      REQUIRE(!source->receive(none));
    } while (camera->poll_peer() != PeerChange::attached);
  }

  // It sleeps as long as its patience lasts, so it also shows that the descriptors wake a loop.
  void await() const {
    std::array<pollfd, 2> descriptors{{{camera->wake_fd(), POLLIN, 0}, {source->wake_fd(), POLLIN, 0}}};
    REQUIRE(poll(descriptors.data(), descriptors.size(), 30'000) > 0);
  }

  Delivery receive() const {
    Delivery delivery;
    while (!source->receive(delivery)) {
      await();
      REQUIRE(camera->poll_peer() == PeerChange::none);
    }
    return delivery;
  }

  InScratchDirectory folder;
  std::string address;
  std::unique_ptr<Sink> camera;
  std::unique_ptr<Source> source;
};

// A camera on a plain socket, whose bytes are all there when write() returns.
struct PlainCamera {
  PlainCamera() : source(make_direct_source(options_for("ipc://" + folder.here + "/link", "pull", true))) {
    sockaddr_un address{.sun_family = AF_UNIX};
    (folder.here + "/link").copy(address.sun_path, sizeof address.sun_path - 1);
    REQUIRE(connect(plug.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
    write("\xff\0\0\0\0\0\0\0\0\x7f\3\1NULL"s + std::string(48, '\0') +
          "\4\32\5READY\13Socket-Type\0\0\0\4PUSH"s);
    Delivery none;
    for (pollfd wake{source->wake_fd(), POLLIN, 0}; poll(&wake, 1, 0) > 0;) REQUIRE(!source->receive(none));
  }

  static std::string wire(uint64_t frame, MessageHeader header = kSmall) {
    header.frame = frame;
    const Pixels whole = pixels_of(header, frame);
    const auto pixels =
        std::span(whole).subspan(header.first_row * row_bytes(header), header.rows * row_bytes(header));
    const uint64_t length = __builtin_bswap64(sizeof header + pixels.size());
    return "\2"s + std::string(reinterpret_cast<const char*>(&length), sizeof length) +
           std::string(reinterpret_cast<const char*>(&header), sizeof header) +
           std::string(reinterpret_cast<const char*>(pixels.data()), pixels.size());
  }

  void write(const std::string& bytes) const {
    REQUIRE(send(plug.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) == std::ssize(bytes));
  }

  InScratchDirectory folder;
  std::unique_ptr<Source> source;
  Descriptor plug{socket(AF_UNIX, SOCK_STREAM, 0)};
};

TEST_CASE("large frames and their slices go from a direct sink straight into the offered buffer") {
  const bool tcp = GENERATE(false, true);
  const bool publish = GENERATE(false, true);
  const bool camera_binds = GENERATE(false, true);
  const BothEnds ends(tcp, publish, camera_binds);
  Pixels buffer = pixels_of(kLarge, 0);
  for (const uint32_t rows : {800, 100, 400, 800}) {
    const Pixels pixels = pixels_of(kLarge, rows);
    ends.source->prepare(buffer);
    MessageHeader header = kLarge;
    for (header.rows = rows; header.first_row < header.height; header.first_row += rows) {
      const size_t first_byte = header.first_row * row_bytes(kLarge);
      REQUIRE(ends.camera->send(header, std::span(pixels).subspan(first_byte, rows * row_bytes(kLarge))));
      const Delivery delivery = ends.receive();
      REQUIRE(delivery.header.first_row == header.first_row);
      REQUIRE(delivery.values.data() == &buffer[first_byte]);
    }
    REQUIRE(same(buffer, pixels));
  }
}

TEST_CASE("a full sink refuses a message whole, and all that it took arrives") {
  const BothEnds ends(GENERATE(false, true), true, true);
  MessageHeader header = kLarge;
  uint64_t received = 0;
  const auto expect_next = [&] {
    const Delivery delivery = ends.receive();
    REQUIRE(delivery.header.frame == received);
    REQUIRE(same(delivery.values, pixels_of(kLarge, received++)));
  };
  // Often enough for the backlog to wrap round.
  for (int refusals = 0; refusals < 8; ++refusals) {
    while (ends.camera->send(header, pixels_of(kLarge, header.frame))) REQUIRE(++header.frame < 1000);
    expect_next();
  }
  while (received < header.frame) expect_next();
}

TEST_CASE("half a frame leaves a buffer whose offer ends") {
  const PlainCamera camera;
  const std::string wire = PlainCamera::wire(1);
  const Pixels other = pixels_of(kSmall, 2);
  Pixels buffer(other.size());
  Delivery delivery;
  camera.source->prepare(buffer);
  camera.write(wire.substr(0, 30'000));
  REQUIRE(!camera.source->receive(delivery));
  REQUIRE(
      same(std::span(buffer).first(29'000), std::span<const std::byte>(pixels_of(kSmall, 1)).first(29'000)));

  camera.source->prepare({});
  std::ranges::copy(other, buffer.begin());
  camera.write(wire.substr(30'000));
  REQUIRE(camera.source->receive(delivery));
  CHECK(same(delivery.values, pixels_of(kSmall, 1)));
  CHECK(same(buffer, other));
}

TEST_CASE("a kept frame outlasts what follows it") {
  const PlainCamera camera;
  Pixels buffer = pixels_of(kSmall, 0);
  if (GENERATE(false, true)) camera.source->prepare(buffer);
  camera.write(PlainCamera::wire(1) + PlainCamera::wire(2) + PlainCamera::wire(3).substr(0, 30'000));
  Delivery kept;
  Delivery later;
  REQUIRE(camera.source->receive(kept));
  camera.source->keep();
  REQUIRE(camera.source->receive(later));
  CHECK(same(later.values, pixels_of(kSmall, 2)));
  REQUIRE(!camera.source->receive(later));
  CHECK(same(kept.values, pixels_of(kSmall, 1)));
}

TEST_CASE("a frame of another size stays out of the offered buffer") {
  const PlainCamera camera;
  Pixels buffer = pixels_of(kSmall, 0);
  const MessageHeader shape = whole_array_header(DataType::uint8, 200, GENERATE(199, 201));
  camera.source->prepare(buffer);
  camera.write(PlainCamera::wire(1, shape));
  Delivery delivery;
  REQUIRE(camera.source->receive(delivery));
  CHECK(same(delivery.values, pixels_of(shape, 1)));
  CHECK(same(buffer, pixels_of(kSmall, 0)));
}

TEST_CASE("a frame is seen at the read of its last bytes, however late it is delivered") {
  const PlainCamera camera;
  const MessageHeader tiny = whole_array_header(DataType::uint8, 8, 8);
  const std::string wire = PlainCamera::wire(1, tiny) + PlainCamera::wire(2, tiny);
  Delivery first;
  Delivery second;
  camera.write(wire.substr(0, 100));
  REQUIRE(!camera.source->receive(first));
  const int64_t written_ns = steady_ns();
  camera.write(wire.substr(100));
  REQUIRE(camera.source->receive(first));
  REQUIRE(camera.source->receive(second));
  CHECK(first.seen_ns >= written_ns);
  CHECK(second.seen_ns == first.seen_ns);
}

Parameters small_sensor() {
  Settings settings;
  settings.set("rate_hz", 100.0);
  settings.add_entry("sensors", "one");
  settings.set("sensors.one.frame.width", double{kSmall.width});
  settings.set("sensors.one.frame.height", double{kSmall.height});
  settings.set("sensors.one.frame.dtype", "uint8"s);
  settings.set("sensors.one.subapertures", Array::from({1, 4}, {0, 0, 2, 2}));
  return compile(settings);
}

struct GatheredCamera {
  std::vector<std::unique_ptr<Source>> take_sources() {
    std::vector<std::unique_ptr<Source>> sources;
    sources.push_back(std::move(camera.source));
    return sources;
  }

  std::optional<Arrival> await_arrival() {
    std::optional<Arrival> arrival;
    for (const int64_t end_ns = steady_ns() + 30 * kSecondNs; !arrival && steady_ns() < end_ns;)
      arrival = gatherer.poll(parameters, engine.get());
    return arrival;
  }

  PlainCamera camera;
  const Parameters parameters = small_sensor();
  const std::unique_ptr<Engine> engine = make_cpu_engine(parameters, {});
  const std::unique_ptr<LoopReport> report = std::make_unique<LoopReport>();
  Gatherer gatherer{take_sources(), *report};
};

TEST_CASE_METHOD(GatheredCamera, "a loop that never rests waits for the newer frame, but not for ever") {
  const bool rests = GENERATE(false, true);
  const bool newer_is_finished = GENERATE(false, true);
  const auto poll_after = [&](const std::string& bytes) {
    camera.write(bytes);
    return gatherer.poll(parameters, engine.get());
  };
  for (uint64_t frame = 0; frame < 4; ++frame) {
    REQUIRE(!poll_after(PlainCamera::wire(frame).substr(0, 100)));
    REQUIRE(!poll_after(""));  // waiting within a frame is no rest
    REQUIRE(poll_after(PlainCamera::wire(frame).substr(100)));
    gatherer.settle(true);
    if (rests) REQUIRE(!poll_after(""));
  }
  std::optional<Arrival> arrival = poll_after(PlainCamera::wire(4));
  REQUIRE(arrival.has_value() == rests);

  if (!rests) arrival = poll_after(PlainCamera::wire(5).substr(0, newer_is_finished ? SIZE_MAX : 30'000));
  if (!arrival) arrival = await_arrival();
  const uint64_t newest = !rests && newer_is_finished ? 5 : 4;
  CHECK(arrival.value_or(Arrival{}).frame == newest);
  CHECK(same(engine->buffers().frames[0], pixels_of(kSmall, newest)));
  CHECK(report->sensors[0].skipped.get() == newest - 4);
}

std::string wire_of_half(uint64_t frame, uint32_t half) {
  MessageHeader header = kSmall;
  header.rows /= 2;
  header.first_row = half * header.rows;
  return PlainCamera::wire(frame, header);
}

TEST_CASE_METHOD(
    GatheredCamera,
    "a loop that never rests catches up on slices, though its socket runs dry within each frame") {
  const bool newer_comes = GENERATE(false, true);
  const auto poll_frame = [&](uint64_t frame) {
    const std::string wire = wire_of_half(frame, 0) + wire_of_half(frame, 1);
    camera.write(wire.substr(0, 30'000));
    REQUIRE(!gatherer.poll(parameters, engine.get()));
    camera.write(wire.substr(30'000));
    return gatherer.poll(parameters, engine.get());
  };
  for (uint64_t frame = 0; frame < 4; ++frame) {
    REQUIRE(poll_frame(frame));
    gatherer.settle(true);
  }
  const int64_t start_ns = steady_ns();
  std::optional<Arrival> arrival = poll_frame(4);
  // The wait lasts a millisecond, which a busy machine may spend within that one poll.
  const bool held = !arrival;
  REQUIRE((held || steady_ns() - start_ns >= kMillisecondNs));
  CHECK(gatherer.mid_frame() == held);

  const bool overtaken = held && newer_comes;
  if (overtaken) arrival = poll_frame(5);
  if (!arrival) arrival = await_arrival();
  const uint64_t newest = overtaken ? 5 : 4;
  CHECK(arrival.value_or(Arrival{}).frame == newest);
  CHECK(same(engine->buffers().frames[0], pixels_of(kSmall, newest)));
  CHECK(report->sensors[0].skipped.get() == newest - 4);
  CHECK(report->sensors[0].rejected[static_cast<size_t>(Rejection::partial)].get() == 0);
}

TEST_CASE("a source keeps its caller awake for the rest of a frame, but not for long") {
  const PlainCamera camera;
  const bool sliced = GENERATE(false, true);
  const std::string wire = sliced ? wire_of_half(1, 0) + wire_of_half(1, 1) : PlainCamera::wire(1);
  const auto expects_after = [&](const std::string& bytes) {
    camera.write(bytes);
    for (Delivery delivery; camera.source->receive(delivery);) {
    }
    return camera.source->expects_bytes();
  };
  // A busy machine may take longer between two calls than the source stays awake.
  bool expected = false;
  for (int tries = 0; tries < 1000 && !expected; ++tries) {
    expected = expects_after(wire.substr(0, wire.size() / 2));
    const int64_t end_ns = steady_ns() + 30 * kSecondNs;
    while (camera.source->expects_bytes()) REQUIRE(steady_ns() < end_ns);
    REQUIRE(!expects_after(wire.substr(wire.size() / 2)));
  }
  CHECK(expected);
}

TEST_CASE(
    "both ends of a TCP link send at once and probe a silent peer, and the source has room for a frame") {
  const BothEnds ends(true, true, true);
  int connections = 0;
  int largest_buffer_bytes = 0;
  for (int descriptor = 0; descriptor < 256; ++descriptor) {
    const auto option = [&](int level, int name) {
      int value = 0;
      socklen_t size = sizeof value;
      return getsockopt(descriptor, level, name, &value, &size) == 0 ? value : -1;
    };
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    if (descriptor <= STDERR_FILENO ||
        getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) != 0 ||
        peer.sin_family != AF_INET) {
      continue;
    }
    ++connections;
    largest_buffer_bytes = std::max(largest_buffer_bytes, option(SOL_SOCKET, SO_RCVBUF));
    CHECK(option(SOL_SOCKET, SO_RCVLOWAT) == 1);
    CHECK(option(IPPROTO_TCP, TCP_NODELAY) == 1);
    CHECK(option(SOL_SOCKET, SO_KEEPALIVE) == 1);
    CHECK(option(IPPROTO_TCP, TCP_KEEPIDLE) == 1);
  }
  CHECK(connections == 2);
  CHECK(largest_buffer_bytes > std::ssize(pixels_of(kLarge, 0)));
}

}  // namespace
}  // namespace aortc
