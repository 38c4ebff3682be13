#include "tools/sim/daemon_link.hpp"

#include <poll.h>
#include <spdlog/fmt/fmt.h>

#include <cstring>

#include "config/clock.hpp"

namespace aortc::sim {
namespace {

// The other end of a source or a sink: it binds where the daemon connects, and the other way round.
ZmqLink facing(Settings settings, const std::string& section) {
  const bool daemon_binds = settings.flag(section + ".bind");
  const std::string key = section + ".zmq";
  const std::string address = settings.text(key);
  const std::map<std::string_view, std::string> reachable_as{{"tcp://*:", "tcp://127.0.0.1:"},
                                                             {"tcp://0.0.0.0:", "tcp://127.0.0.1:"},
                                                             {"tcp://lo:", "tcp://127.0.0.1:"},
                                                             {"tcp://[::]:", "tcp://[::1]:"}};
  for (const auto& [bound, host] : reachable_as) {
    if (daemon_binds && address.starts_with(bound)) {
      settings.set(key, host + address.substr(bound.size()), settings.given().at(key).origin);
    }
  }
  settings.set(section + ".bind", !daemon_binds);

  ZmqLink link(settings, section);
  const std::map<std::string, std::string> partner{
      {"sub", "pub"}, {"pull", "push"}, {"pub", "sub"}, {"push", "pull"}};
  link.pattern = partner.at(link.pattern);
  return link;
}

}  // namespace

DaemonLink::DaemonLink(const Settings& settings, const Parameters& parameters)
    : camera_link_(facing(settings, "sensors." + parameters.sensors[0].name + ".source")),
      // To the daemon an XPUB is a PUB, but it shows us when somebody subscribes.
      camera_(context_, camera_link_.pattern == "pub" ? zmq::socket_type::xpub : zmq::socket_type::push,
              camera_link_.endpoint),
      command_(parameters.joined(&MirrorParameters::park)) {
  const FrameFormat& frame = parameters.sensors[0].frame;
  frame_header_ = whole_array_header(frame.dtype, frame.width, frame.height);
  camera_->set(zmq::sockopt::immediate, true);
  camera_->set(zmq::sockopt::sndhwm, 8);
  camera_.open();
  // Only now, so that a simulator that is refused has not attached itself as a mirror.
  if (parameters.mirrors.empty()) return;
  mirror_link_ = facing(settings, "mirrors." + parameters.mirrors[0].name + ".sink");
  mirror_ = make_zmq_source(context_, *mirror_link_);
}

void DaemonLink::poll() {
  if (camera_link_.pattern == "push") {
    frames_wanted_ = (camera_->get(zmq::sockopt::events) & ZMQ_POLLOUT) != 0;
  } else {
    for (zmq::message_t notice; camera_.try_receive(notice);) {
      if (notice.size() == 1) frames_wanted_ = *notice.data<char>() == 1;  // to every topic, or no longer
    }
  }
  if (!mirror_) return;
  mirror_->prepare({});
  for (Delivery delivery; mirror_->receive(delivery);) take(delivery);
}

void DaemonLink::take(const Delivery& delivery) {
  if (delivery.form == Delivery::Form::garbled || delivery.values.size() != command().size_bytes()) {
    mirror_link_->endpoint.fail(
        fmt::format("found a command of {} bytes, expected {} float32 values; is the daemon running with "
                    "the same configuration?",
                    delivery.values.size(), command_.size()));
  }
  std::memcpy(command_.data(), delivery.values.data(), delivery.values.size());
  mirror_attached_ = true;
  if (delivery.form == Delivery::Form::headed) {
    const MessageHeader& header = delivery.header;
    state_ = header.state;
    // The daemon gives bare frames numbers of its own.
    if ((header.flags & kFlagOwnClock) != 0 || (camera_link_.header && header.frame != frame_header_.frame)) {
      return;
    }
  }
  awaits_command_ = false;
}

void DaemonLink::sleep_until(int64_t time_ns) const {
  const int64_t wait_ns = std::max<int64_t>(time_ns - steady_ns(), 0);
  const timespec longest{.tv_sec = wait_ns / kSecondNs, .tv_nsec = wait_ns % kSecondNs};
  pollfd wake{mirror_ ? mirror_->wake_fd() : -1, POLLIN, 0};
  ppoll(&wake, 1, &longest, nullptr);
}

void DaemonLink::send_frame(std::span<const std::byte> pixels) {
  ++frame_header_.frame;
  frame_header_.time_ns = utc_ns();
  const size_t header_bytes = camera_link_.header ? sizeof frame_header_ : 0;
  zmq::message_t message(header_bytes + pixels.size());
  std::memcpy(message.data(), &frame_header_, header_bytes);
  std::memcpy(message.data<std::byte>() + header_bytes, pixels.data(), pixels.size());
  camera_->send(message, zmq::send_flags::dontwait);
  awaits_command_ = mirror_ != nullptr;
}

}  // namespace aortc::sim
