// The CommandInput of a ZeroMQ sink: a SUB that also sends reports upstream, or a PULL, on the direct
// transport.
#include <spdlog/fmt/fmt.h>

#include <utility>

#include "base/error.hpp"
#include "client/driver/descriptor_wait.hpp"
#include "client/driver/driver_links.hpp"
#include "transport/direct/assembler.hpp"
#include "transport/direct/connection_set.hpp"

namespace aortc::driver {
namespace {

// Any mirror's command fits, so that one of the wrong size is refused by name and does not end the
// connection.
size_t largest_command_bytes(const MessageHeader& shape) {
  return sizeof shape + std::max(array_bytes(shape), kMaxActuators * sizeof(double));
}

// The first peer to finish its handshake is the daemon, and has the endpoint to itself until it leaves.
class SocketInput final : public CommandInput {
 public:
  SocketInput(const PeerSocket& socket, const MessageHeader& shape)
      : shape_(shape),
        header_(socket.header),
        carries_reports_(socket.subscribed && socket.header),
        peers_(socket.endpoint, socket.subscribed ? direct::Role::sub : direct::Role::pull,
               direct::PartHead::kLongestBytes + sizeof shape + array_bytes(shape),
               largest_command_bytes(shape), [this](size_t peer) { forget(peer); }),
        assembler_(header_, peers_.places(), largest_command_bytes(shape)) {}

  // The daemon's socket is read before anything else is looked at, so a command costs one system call.
  Event poll(Delivery& command) override {
    const bool woken = std::exchange(woken_, false);
    if (daemon_ && next_message(*daemon_, command)) return checked(command);
    const int64_t now_ns = steady_ns();
    if (!woken && !peers_.poll_due(now_ns)) return Event::none;
    const direct::PeerSet readable = peers_.poll_events(now_ns);
    for (size_t peer = 0; !daemon_ && peer < peers_.places(); ++peer) {
      if (readable[peer] && shake_hands(peer)) return Event::connected;
    }
    return Event::none;
  }

  bool sleep(int64_t longest_ns) noexcept override {
    woken_ = true;
    return sleep_on(peers_.wake_fd(), POLLIN, longest_ns);
  }

  void leave(std::span<const std::byte> /*shape*/) noexcept override {
    if (daemon_) peers_.drop(*daemon_);
  }

  // A report that finds no room is dropped, since the next one covers it.
  void report(const MessageHeader& header, std::span<const std::byte> shape) noexcept override {
    if (!daemon_ || !carries_reports_) return;
    std::array<std::byte, direct::PartHead::kLongestBytes> head{};
    peers_[*daemon_].send({direct::PartHead{.body_bytes = sizeof header + shape.size()}.write(head),
                           std::as_bytes(std::span(&header, 1)), shape});
  }

 private:
  // Commands that came with the handshake stay in the inbox, so that the shape is reported before them.
  bool shake_hands(size_t peer) noexcept {
    direct::Connection& connection = peers_[peer];
    using enum direct::ZmtpSession::Event;
    const auto event = connection.read().ended ? broken : connection.session().next();
    connection.flush();
    if (event == broken) peers_.drop(peer);
    if (event != ready) return false;
    peers_.reserve_for(peer);
    daemon_ = peer;
    return true;
  }

  bool next_message(size_t peer, Delivery& message) noexcept {
    using enum direct::Assembler::Progress;
    direct::Connection& connection = peers_[peer];
    auto progress = assembler_.advance(peer, connection.session(), message);
    for (int reads = 0; progress == needs_bytes && reads < kMostReadsPerPoll; ++reads) {
      const direct::Connection::Reading reading = connection.read(assembler_.destination(peer));
      assembler_.filled(peer, reading.diverted_bytes);
      progress = reading.ended ? broken : assembler_.advance(peer, connection.session(), message);
      if (reading.drained) break;
    }
    connection.flush();
    if (progress == broken) peers_.drop(peer);
    return progress == delivered;
  }

  Event checked(Delivery& command) {
    const auto refuse = [](std::string_view problem) { throw InputError({}, "command", problem); };
    MessageHeader& header = command.header;
    if (!header_) header = shape_;
    if (command.form == Delivery::Form::garbled || header.magic != kMagic)
      refuse("found a malformed message, expected a header and then the values");
    if (header.dtype != shape_.dtype || header.width != shape_.width || header.height != shape_.height) {
      refuse(fmt::format("found {}, expected {}", shape_text(header.width, header.height, header.dtype),
                         shape_text(shape_.width, shape_.height, shape_.dtype)));
    }
    if (command.values.size() != array_bytes(shape_))
      refuse(
          fmt::format("found {} bytes of values, expected {}", command.values.size(), array_bytes(shape_)));
    return Event::command;
  }

  void forget(size_t peer) noexcept {
    assembler_.forget(peer);
    if (daemon_ == peer) daemon_.reset();
  }

  // A peer that never ends its message must not keep the mirror from its steps, or the caller from its
  // timeout.
  static constexpr int kMostReadsPerPoll = 16;

  const MessageHeader shape_;
  const bool header_, carries_reports_;
  direct::ConnectionSet peers_;
  direct::Assembler assembler_;
  std::optional<size_t> daemon_;
  bool woken_ = false;
};

}  // namespace

std::unique_ptr<CommandInput> open_socket_input(const LinkSetup& setup) {
  return std::make_unique<SocketInput>(setup.socket.value(), setup.shape);
}

}  // namespace aortc::driver
