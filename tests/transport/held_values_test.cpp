// What a shared-memory sink finds in its stream on attaching.
#include "transport/shm/held_values.hpp"

#include <thread>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "transport/shm/shm_transport.hpp"

namespace aortc {
namespace {

struct MirrorStream {
  static constexpr uint32_t kBytes = 8;

  // Leaves a stream that holds 7s.
  MirrorStream() {
    options.file = folder.here + "/dm.im.shm";
    options.create = true;
    const auto creator = attach();
    CHECK(creator->held_values().empty());
    REQUIRE(creator->send(header, filled(7)));
    while (!std::filesystem::exists(options.file)) std::this_thread::yield();
    other_writer = shm::Stream::open(options.file, shm::Access::read_and_wait);
  }

  static std::vector<std::byte> filled(int level) { return {kBytes, static_cast<std::byte>(level)}; }
  void fill(int level) const { std::memset(other_writer->slice(0), level, kBytes); }

  std::unique_ptr<Sink> attach() const {
    auto sink = make_shm_sink(options, header);
    while (sink->poll_peer() != PeerChange::attached) std::this_thread::yield();
    return sink;
  }

  std::vector<std::byte> held_on_attaching() const {
    const auto sink = attach();
    return {sink->held_values().begin(), sink->held_values().end()};
  }

  const InScratchDirectory folder;
  const MessageHeader header = whole_array_header(DataType::uint8, kBytes, 1);
  ShmOptions options;
  std::unique_ptr<shm::Stream> other_writer;
};

}  // namespace

TEST_CASE("a sink finds the values of its stream, unless that was never written") {
  const MirrorStream mirror;
  CHECK(mirror.held_on_attaching() == MirrorStream::filled(7));
  mirror.fill(0);
  CHECK(mirror.held_on_attaching() == MirrorStream::filled(0));
  mirror.other_writer->header().frames = 0;
  CHECK(mirror.held_on_attaching().empty());
  mirror.fill(3);
  CHECK(mirror.held_on_attaching() == MirrorStream::filled(3));
}

TEST_CASE("a stream's values are not read during a write, until that counts as abandoned") {
  const MirrorStream mirror;
  shm::Header& header = mirror.other_writer->header();
  constexpr int64_t kLongNs = shm::HeldValues::kAbandonedWriteNs;
  shm::HeldValues held(MirrorStream::kBytes);
  header.writing = 1;
  CHECK_FALSE(held.try_copy(*mirror.other_writer, 0));
  ++header.frames;
  CHECK_FALSE(held.try_copy(*mirror.other_writer, kLongNs));
  CHECK_FALSE(held.try_copy(*mirror.other_writer, 2 * kLongNs - 1));
  CHECK(held.try_copy(*mirror.other_writer, 2 * kLongNs));
  CHECK(mirror.held_on_attaching() == MirrorStream::filled(7));
}

}  // namespace aortc
