#include "simulator/ports.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <cstring>

#include "base/clock.hpp"
#include "transport/link_kinds.hpp"

namespace aortc::sim {
namespace {

constexpr int64_t kShapeEveryNs = 100 * kMillisecondNs;

}  // namespace

// Other transports are refused. Shared memory, for one, does not show whether a daemon is there, nor whether
// a real camera writes to it.
PeerSocket peer_socket_of(const Settings& settings, const std::string& section) {
  const LinkPtr link = read_link({settings, section});
  if (auto socket = link->peer_socket()) return std::move(*socket);
  settings.fail(link->key(),
                fmt::format("found {}, expected zmq or a GigE Vision camera, which is all that sim plays",
                            link->noun()));
}

DriverPort::DriverPort(zmq::context_t& context, const Settings& settings, const std::string& section,
                       WireFormat wire, std::span<const float> start, std::vector<float> step)
    : peer_(peer_socket_of(settings, section)),
      wire_(std::move(wire)),
      step_(std::move(step)),
      reports_(peer_.subscribed && peer_.header && !start.empty()),
      socket_(context, peer_.subscribed ? zmq::socket_type::xsub : zmq::socket_type::pull, peer_.endpoint),
      watch_(context, socket_) {
  if (reports_) {
    std::vector<std::byte> scratch(wire_.bytes());
    const auto encoded = wire_.encode(start, scratch);
    shape_.assign(encoded.begin(), encoded.end());
  }
  socket_->set(zmq::sockopt::linger, 0);
  socket_.open();
  if (peer_.subscribed) socket_->send(zmq::str_buffer("\1"));  // subscribes to everything
}

bool DriverPort::receive(std::span<float> values) {
  follow_connection();
  if (target_.empty()) {
    zmq::message_t command;
    if (!socket_.try_receive(command)) {
      if (steady_ns() >= shape_due_ns_) report(/*with_shape=*/true);
      return false;
    }
    take(command);
    target_.assign(values.begin(), values.end());
    wire_.decode(shape_, target_);
  }
  if (!move_towards_target(values)) return false;
  applied_ns_ = utc_ns();
  report(/*with_shape=*/false);
  return true;
}

// Moves along a straight line, which stays within every limit that both of its ends are within.
bool DriverPort::move_towards_target(std::span<float> values) {
  constexpr float kRoundingSteps = 0.01F;
  if (steady_ns() < next_step_ns_) return false;
  float steps = 0;
  for (size_t at = 0; at < step_.size(); ++at)
    steps = std::max(steps, std::abs(target_[at] - values[at]) / step_[at]);
  if (steps <= 1 + kRoundingSteps) {
    std::ranges::copy(target_, values.begin());
    target_.clear();
    return true;
  }
  for (size_t at = 0; at < values.size(); ++at) values[at] += (target_[at] - values[at]) / steps;
  next_step_ns_ = steady_ns() + kMillisecondNs;
  return false;
}

void DriverPort::follow_connection() {
  for (auto change = watch_.poll(); change != ConnectionWatch::Change::none; change = watch_.poll()) {
    // A bound socket ignores disconnections: it queues nothing for an absent daemon, and the peer that left
    // may not be the daemon.
    if (peer_.endpoint.bind && change == ConnectionWatch::Change::disconnected) continue;
    connected_ = change == ConnectionWatch::Change::connected;
    greeted_ = false;
    shape_due_ns_ = 0;
  }
}

void DriverPort::take(const zmq::message_t& command) {
  const size_t header_bytes = peer_.header ? sizeof(MessageHeader) : 0;
  if (command.size() != header_bytes + wire_.bytes()) {
    peer_.endpoint.fail(fmt::format(
        "found a command of {} bytes, expected {} {} values; is the daemon running with "
        "the same configuration?",
        command.size() - std::min(header_bytes, command.size()), wire_.values(), name_of(wire_.dtype)));
  }
  const auto* bytes = command.data<std::byte>();
  if (peer_.header) std::memcpy(&header_.emplace(), bytes, header_bytes);
  shape_.assign(bytes + header_bytes, bytes + command.size());
  follow_connection();  // this command may come from a connection that is newer than the last poll
  greeted_ = connected_;
}

// libzmq would keep a report for the next daemon, so none is sent while there is no connection.
void DriverPort::report(bool with_shape) {
  if (!reports_ || !connected_) return;
  const MessageHeader applied = header_.value_or(MessageHeader{});
  const MessageHeader header{.dtype = wire_.dtype,
                             .width = wire_.width,
                             .height = wire_.height,
                             .rows = with_shape ? 1U : 0U,
                             .frame = applied.frame,
                             .time_ns = applied_ns_,
                             .sequence = applied.sequence,
                             .run = applied.run};
  zmq::message_t message(sizeof header + (with_shape ? shape_.size() : 0));
  std::memcpy(message.data(), &header, sizeof header);
  if (with_shape) std::ranges::copy(shape_, message.data<std::byte>() + sizeof header);
  socket_->send(message, zmq::send_flags::dontwait);
  shape_due_ns_ = steady_ns() + kShapeEveryNs;
}

}  // namespace aortc::sim
