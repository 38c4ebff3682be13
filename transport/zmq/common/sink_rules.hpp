// The rules that the libzmq sink and the direct sink share, so that a driver cannot tell the two apart.
#pragma once

#include <bitset>

#include "transport/zmq/common/zmq_options.hpp"

namespace aortc {

// Tracks a peer's subscriptions. The peer is attached while it subscribes to at least one prefix that every
// command has.
class Subscriptions {
 public:
  explicit Subscriptions(bool header) noexcept : header_(header) {}

  void note(std::string_view topic, bool wanted) noexcept {
    const std::string_view start_of_every_command(kMagic.data(), header_ ? kMagic.size() : 0);
    if (start_of_every_command.starts_with(topic)) topics_[topic.size()] = wanted;
  }
  bool cover_commands() const noexcept { return topics_.any(); }
  void clear() noexcept { topics_.reset(); }

 private:
  bool header_;
  std::bitset<kMagic.size() + 1> topics_;  // a bit for each length of topic
};

// A larger message from a peer drops its connection. A report of the wrong type or size still fits.
size_t largest_report_bytes(const MessageHeader& shape);
// See Sink::commands_in_peer_process.
size_t commands_in_stock_process(const ZmqOptions& options, const MessageHeader& shape);
// See Sink::hidden_commands.
size_t commands_hidden_in_stock_peer(const ZmqOptions& options, const MessageHeader& shape);
// Whether the kernel is done with all that was written: a unix peer has read it, or TCP has sent it and is
// repeating none of it. An acknowledgement is not awaited, since a healthy peer delays it by up to 40 ms.
bool socket_drained(int socket, bool tcp) noexcept;

}  // namespace aortc
