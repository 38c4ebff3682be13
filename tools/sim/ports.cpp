#include "tools/sim/ports.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstring>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc::sim {
namespace {

// The other end of a source or a sink: it binds where the daemon connects, and the other way round.
ZmqLink facing(Settings settings, const std::string& section) {
  // A stream does not tell whether a daemon is there, nor whether a real camera writes to it.
  if (settings.has(section + ".shm"))
    settings.fail(section + ".shm",
                  "found a shared-memory stream, expected zmq, which is all that sim plays");
  const bool daemon_binds = settings.flag(section + ".bind");
  const std::string key = section + ".zmq";
  if (daemon_binds) {
    const std::string address = reachable_address(settings.text(key));
    settings.set(key, address, settings.given().at(key).origin);
  }
  settings.set(section + ".bind", !daemon_binds);

  ZmqLink link(settings, section);
  const std::map<std::string, std::string> partner{
      {"sub", "pub"}, {"pull", "push"}, {"pub", "sub"}, {"push", "pull"}};
  link.pattern = partner.at(link.pattern);
  return link;
}

void decode(const WireFormat& wire, std::span<const std::byte> sent, std::span<float> values) {
  with_value_type(wire.dtype, [&](auto value) {
    for (size_t at = 0; at < values.size(); ++at) {
      const size_t place = wire.pixels.empty() ? at : wire.pixels[at];
      if (place == ActuatorMap::kNowhere) continue;
      std::memcpy(&value, &sent[place * sizeof value], sizeof value);
      values[at] = static_cast<float>((value - wire.zero) / wire.scale);
    }
  });
}

}  // namespace

CameraPort::CameraPort(zmq::context_t& context, const Settings& settings, const std::string& section,
                       const FrameFormat& frame)
    : link_(facing(settings, section)),
      // To the daemon an XPUB is a PUB, but it shows us when somebody subscribes.
      socket_(context, link_.pattern == "pub" ? zmq::socket_type::xpub : zmq::socket_type::push,
              link_.endpoint),
      header_(whole_array_header(frame.dtype, frame.width, frame.height)) {
  socket_->set(zmq::sockopt::immediate, true);
  socket_->set(zmq::sockopt::sndhwm, 8);
  socket_.open();
}

void CameraPort::poll() {
  if (link_.pattern == "push") {
    frames_wanted_ = (socket_->get(zmq::sockopt::events) & ZMQ_POLLOUT) != 0;
    return;
  }
  for (zmq::message_t notice; socket_.try_receive(notice);) {
    if (notice.size() == 1) frames_wanted_ = *notice.data<char>() == 1;  // to every topic, or no longer
  }
}

void CameraPort::send(std::span<const std::byte> pixels, int64_t time_ns) {
  ++header_.frame;
  header_.time_ns = time_ns;
  const size_t header_bytes = link_.header ? sizeof header_ : 0;
  zmq::message_t message(header_bytes + pixels.size());
  std::memcpy(message.data(), &header_, header_bytes);
  std::memcpy(message.data<std::byte>() + header_bytes, pixels.data(), pixels.size());
  socket_->send(message, zmq::send_flags::dontwait);
}

std::optional<uint64_t> CameraPort::counter() const {
  return link_.header ? std::optional(header_.frame) : std::nullopt;
}

DriverPort::DriverPort(zmq::context_t& context, const Settings& settings, const std::string& section,
                       WireFormat wire)
    : link_(facing(settings, section)), wire_(std::move(wire)), source_(make_zmq_source(context, link_)) {}

bool DriverPort::receive(std::span<float> values) {
  source_->prepare({});
  Delivery delivery;
  if (!source_->receive(delivery)) return false;
  if (delivery.form == Delivery::Form::garbled || delivery.values.size() != wire_.bytes()) {
    link_.endpoint.fail(
        fmt::format("found a command of {} bytes, expected {} {} values; is the daemon running with "
                    "the same configuration?",
                    delivery.values.size(), wire_.values(), name_of(wire_.dtype)));
  }
  decode(wire_, delivery.values, values);
  if (delivery.form == Delivery::Form::headed) header_ = delivery.header;
  return true;
}

}  // namespace aortc::sim
