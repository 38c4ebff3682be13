// Bytes from several peers, cut anywhere, through the parser of the direct links and on through the intake.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <cstring>
#include <deque>

#include "cli/progress.hpp"
#include "daemon/loop/intake.hpp"
#include "tests/fuzz/buffer_engine.hpp"
#include "transport/direct/assembler.hpp"

namespace aortc::direct {
namespace {

using namespace std::string_literals;

constexpr FrameFormat kFormat{3, 4, DataType::uint16};
constexpr size_t kPeers = 3;
constexpr size_t kLargestPartBytes = 300;
constexpr char kPoison = '\xff';

void require(bool holds) {
  if (!holds) std::abort();
}

// Differs between any two frames, and between any two bytes of one.
char pixel_byte(uint64_t frame, size_t at) { return static_cast<char>(frame * 32 + at); }

std::string wire_part(const std::string& body, char flags) {
  const uint64_t length = __builtin_bswap64(body.size());
  return static_cast<char>(flags | 2) + std::string(reinterpret_cast<const char*>(&length), 8) + body;
}

std::string handshake(const std::string& type, char minor) {
  return "\xff\0\0\0\0\0\0\0\0\x7f\3"s + minor + "NULL" + std::string(48, '\0') +
         wire_part("\5READY\13Socket-Type\0\0\0"s + static_cast<char>(type.size()) + type, 4);
}

// A message that the intake may admit has its frame's own pixels, and any other has poison.
std::string some_message(FuzzedDataProvider& input) {
  enum Flaw { transposed, short_by_one, wrong_magic, extra_part, none };
  const int flaw = input.ConsumeIntegralInRange(0, 15);
  MessageHeader header = whole_array_header(kFormat.dtype, kFormat.width, kFormat.height);
  if (flaw == transposed) std::swap(header.width, header.height);
  if (flaw == wrong_magic) header.magic[3] = '2';
  header.first_row = input.ConsumeIntegralInRange(0U, header.height - 1);
  header.rows = input.ConsumeIntegralInRange(1U, header.height - header.first_row);
  header.frame = input.ConsumeIntegralInRange(0, 3);
  std::string values(size_t{header.rows} * header.width * 2 - (flaw == short_by_one ? 1 : 0), kPoison);
  for (size_t at = 0; flaw >= none && at < values.size(); ++at)
    values[at] = pixel_byte(header.frame, header.first_row * kFormat.row_bytes() + at);
  const std::string first(reinterpret_cast<const char*>(&header), sizeof header);
  const char more = flaw == extra_part ? 1 : 0;
  const std::string wire =
      input.ConsumeBool() ? wire_part(first + values, more) : wire_part(first, 1) + wire_part(values, more);
  return flaw == extra_part ? wire + wire_part("", 0) : wire;
}

// As one read of a socket would. Returns how many bytes went into `body`.
size_t feed(ZmtpSession& session, std::span<std::byte> body, std::string& stream, size_t most_bytes) {
  const std::span<std::byte> room = session.room();
  require(!room.empty());
  const size_t bytes = std::min({most_bytes, stream.size(), body.size() + room.size()});
  const size_t diverted = std::min(bytes, body.size());
  std::ranges::copy(from_text(stream).first(diverted), body.begin());
  std::ranges::copy(from_text(stream).subspan(diverted, bytes - diverted), room.begin());
  stream.erase(0, bytes);
  session.received(diverted, bytes - diverted);
  return diverted;
}

// The input decides what each peer sends, and who is read when.
class FuzzedSource final : public Source {
 public:
  FuzzedSource(FuzzedDataProvider& input, bool header, bool honest)
      : input_(input), honest_(honest), assembler_(header, kPeers, kLargestPartBytes) {
    for (size_t peer = 0; peer < kPeers; ++peer) {
      sessions_.emplace_back(Role::sub, kLargestPartBytes, 0);
      reconnect(peer);
    }
  }

  bool receive(Delivery& delivery) noexcept override {
    while (true) {
      const auto progress = assembler_.advance(peer_, sessions_[peer_], delivery);
      if (progress == Assembler::Progress::delivered) return true;
      require(!honest_ || progress != Assembler::Progress::broken);
      const uint8_t choice = input_.ConsumeIntegral<uint8_t>();
      if (progress == Assembler::Progress::broken || choice == UINT8_MAX) reconnect(peer_);
      if (choice < 32) return false;
      peer_ = choice % kPeers;
      std::string& stream = streams_[peer_];
      if (stream.size() < 200) stream += more_bytes();
      assembler_.filled(peer_, feed(sessions_[peer_], assembler_.destination(peer_), stream,
                                    input_.ConsumeIntegral<uint8_t>()));
    }
  }

  bool newer_frame_follows(int64_t /*period_ns*/) noexcept override {
    return input_.ConsumeIntegral<uint8_t>() > 200;
  }
  void keep() noexcept override { assembler_.keep(); }
  void prepare(std::span<std::byte> frame_buffer) noexcept override { assembler_.offer(frame_buffer); }

 private:
  void reconnect(size_t peer) {
    assembler_.forget(peer);
    sessions_[peer].restart(peer % 2 == 0 ? ZmtpSession::Side::accepted : ZmtpSession::Side::dialled);
    streams_[peer] = honest_ || input_.ConsumeBool() ? handshake("PUB", static_cast<char>(peer)) : "";
  }

  std::string more_bytes() {
    const uint8_t choice = input_.ConsumeIntegral<uint8_t>();
    if (choice > 240) return wire_part("\4PING\0\1context"s, 4);
    return honest_ || choice < 120 ? some_message(input_) : input_.ConsumeRandomLengthString(400);
  }

  FuzzedDataProvider& input_;
  const bool honest_;
  Assembler assembler_;
  std::vector<ZmtpSession> sessions_;
  std::array<std::string, kPeers> streams_;
  size_t peer_ = 0;
};

// Where all peers keep to the protocol, every frame that is handed on must be one frame's pixels.
void fuzz_source(FuzzedDataProvider& input, bool honest) {
  static auto* const report = new LoopReport;
  FuzzedSource source(input, honest || input.ConsumeBool(), honest);
  Intake intake(source, 0, *report, input.ConsumeBool() ? kFormat.bytes() : 0);
  auto engine = std::make_unique<BufferEngine>(kFormat.bytes());
  while (input.remaining_bytes() > 0) {
    const uint8_t choice = input.ConsumeIntegral<uint8_t>();
    if (choice > 240) intake.abandon_before(std::numeric_limits<int64_t>::max());
    if (choice > 248) {
      source.prepare({});
      intake.skip_held();
      engine = std::make_unique<BufferEngine>(kFormat.bytes());
    }
    const std::span<std::byte> frame = engine->buffers().frames[0];
    const bool needed = intake.holding() || (choice > 220 && choice <= 240);
    if (!intake.gathering()) source.prepare(needed ? std::span<std::byte>() : frame);
    const auto arrival = intake.poll(kFormat, kMillisecondNs, engine.get());
    for (size_t at = 0; honest && arrival && at < frame.size(); ++at)
      require(static_cast<char>(frame[at]) == pixel_byte(arrival->frame, at));
  }
}

bool is_upstream(const std::string& message) {
  return !message.empty() && message[0] != 0 && message[0] != 1;
}

// Where a subscriber keeps to the protocol, its messages come out whole and in order, however they are cut.
void fuzz_upstream(FuzzedDataProvider& input) {
  constexpr size_t kLargestReportBytes = 2 * ZmtpSession::kInboxBytes;
  ZmtpSession session(Role::pub, kLargestReportBytes, 0);
  session.restart(ZmtpSession::Side::accepted);
  std::string stream = handshake("XSUB", input.ConsumeIntegralInRange<char>(0, 1));
  std::deque<std::string> expected;
  for (auto event = session.next();; event = session.next()) {
    require(event != ZmtpSession::Event::broken && event != ZmtpSession::Event::part);
    if (event == ZmtpSession::Event::upstream) {
      require(!expected.empty() && as_text(session.upstream()) == expected.front());
      expected.pop_front();
    }
    if (event != ZmtpSession::Event::needs_bytes) continue;
    if (input.remaining_bytes() == 0 && stream.empty()) break;
    if (input.remaining_bytes() > 0 && stream.size() < kLargestReportBytes) {
      std::string message = input.ConsumeRandomLengthString(100);
      const uint8_t choice = input.ConsumeIntegral<uint8_t>();
      if (choice % 8 == 1) message.resize(kLargestReportBytes - choice / 8, static_cast<char>(choice));
      if (is_upstream(message)) expected.push_back(message);
      const bool further_part = choice % 8 == 2;
      stream += wire_part(message, further_part ? 1 : 0);
      if (choice > 200) stream += wire_part("\4PING\0\1context"s, 4);
      if (further_part) stream += wire_part("is ignored", 0);
    }
    feed(session, {}, stream, input.remaining_bytes() > 0 ? input.ConsumeIntegral<uint16_t>() : SIZE_MAX);
  }
  require(expected.empty());
}

// Whatever comes, and however slowly the answers leave, they are whole commands.
void fuzz_sink(FuzzedDataProvider& input, Role role) {
  ZmtpSession session(role, kLargestPartBytes, 0);
  session.restart(ZmtpSession::Side::dialled);
  std::string stream = input.ConsumeBool() ? handshake(role == Role::pub ? "SUB" : "PULL", 1) : "";
  std::string answers;
  const auto drain = [&](size_t most_bytes) {
    const Bytes front = session.outbox().waiting()[0];
    answers += as_text(front).substr(0, most_bytes);
    session.outbox().pop(std::min(most_bytes, front.size()));
  };
  for (auto event = ZmtpSession::Event::needs_bytes; event != ZmtpSession::Event::broken;
       event = session.next()) {
    require(event != ZmtpSession::Event::part);
    if (event == ZmtpSession::Event::subscribed) require(std::string(session.topic()).size() <= 4096);
    if (event == ZmtpSession::Event::upstream) {
      const std::string message(as_text(session.upstream()));
      require(role == Role::pub && is_upstream(message) && message.size() <= kLargestPartBytes);
    }
    if (event != ZmtpSession::Event::needs_bytes) continue;
    if (input.remaining_bytes() == 0) break;
    const std::string bytes = input.ConsumeRandomLengthString();
    stream += input.ConsumeBool() ? wire_part(bytes, input.ConsumeIntegralInRange<char>(0, 4)) : bytes;
    feed(session, {}, stream, input.ConsumeIntegral<uint16_t>());
    drain(input.ConsumeIntegral<uint8_t>());
  }
  while (!session.outbox().empty()) drain(SIZE_MAX);
  size_t at = answers.size() == kGreetingOpeningBytes ? kGreetingOpeningBytes : kGreetingBytes;
  for (; at + 1 < answers.size(); at += 2 + static_cast<uint8_t>(answers[at + 1])) require(answers[at] == 4);
  require(at == answers.size());
}

}  // namespace
}  // namespace aortc::direct

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace aortc::direct;
  FuzzedDataProvider input(data, size);
  const int choice = input.ConsumeIntegralInRange(0, 4);
  if (choice < 2) {
    fuzz_source(input, choice == 0);
  } else if (choice == 4) {
    fuzz_upstream(input);
  } else {
    fuzz_sink(input, choice == 2 ? Role::pub : Role::push);
  }
  return 0;
}
