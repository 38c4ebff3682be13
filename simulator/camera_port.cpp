#include "simulator/camera_port.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <cstring>

#include "simulator/ports.hpp"
#include "transport/genicam/camera_setup.hpp"
#include "transport/genicam/device/device.hpp"
#include "transport/genicam/device/fake_camera.hpp"
#include "transport/genicam/gvsp/packet.hpp"

namespace aortc::sim {
namespace {

class SocketPort final : public CameraPort {
 public:
  SocketPort(zmq::context_t& context, PeerSocket peer, const FrameFormat& frame)
      : peer_(std::move(peer)),
        // To the daemon an XPUB is a PUB, but it shows us when somebody subscribes.
        socket_(context, peer_.subscribed ? zmq::socket_type::xpub : zmq::socket_type::push, peer_.endpoint),
        header_(whole_array_header(frame.dtype, frame.width, frame.height)) {
    socket_->set(zmq::sockopt::immediate, true);
    socket_->set(zmq::sockopt::sndhwm, 8);
    socket_.open();
  }

  void poll() override {
    if (!peer_.subscribed) {
      frames_wanted_ = (socket_->get(zmq::sockopt::events) & ZMQ_POLLOUT) != 0;
      return;
    }
    for (zmq::message_t notice; socket_.try_receive(notice);) {
      if (notice.size() == 1) frames_wanted_ = *notice.data<char>() == 1;  // 1 subscribes, 0 unsubscribes
    }
  }

  bool frames_wanted() const override { return frames_wanted_; }

  void send(std::span<const std::byte> pixels, int64_t time_ns) override {
    ++header_.frame;
    header_.time_ns = time_ns;
    const size_t header_bytes = peer_.header ? sizeof header_ : 0;
    zmq::message_t message(header_bytes + pixels.size());
    std::memcpy(message.data(), &header_, header_bytes);
    std::memcpy(message.data<std::byte>() + header_bytes, pixels.data(), pixels.size());
    socket_->send(message, zmq::send_flags::dontwait);
  }

  // Without a header the daemon gives numbers of its own.
  bool may_be_last(uint64_t frame) const override { return !peer_.header || frame == header_.frame; }

 private:
  const PeerSocket peer_;
  Socket socket_;
  MessageHeader header_;
  bool frames_wanted_ = false;
};

class GigePort final : public CameraPort {
 public:
  GigePort(const std::string& address, double lost_packet_share)
      : camera_(genicam::make_fake_camera(address, lost_packet_share)) {}

  void poll() override { frames_wanted_ = camera_->is_acquiring(); }
  bool frames_wanted() const override { return frames_wanted_; }

  void send(std::span<const std::byte> pixels, int64_t time_ns) override {
    block_id_ = static_cast<uint16_t>(block_id_ % gvsp::kStandardBlockIds + 1);
    camera_->send(pixels, block_id_, time_ns);
  }

  bool may_be_last(uint64_t frame) const override {
    return (frame - 1) % gvsp::kStandardBlockIds + 1 == block_id_;
  }

 private:
  const std::unique_ptr<genicam::FakeCamera> camera_;
  uint16_t block_id_ = 0;
  bool frames_wanted_ = false;
};

// Tunnels that the kernel puts in every namespace are down, and do not count.
bool has_only_loopback() {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  bool has_other = false;
  for (const ifaddrs* item = interfaces; item != nullptr; item = item->ifa_next)
    has_other |= (item->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
  freeifaddrs(interfaces);
  return !has_other;
}

std::unique_ptr<CameraPort> open_gige_port(const Settings& settings, const std::string& section,
                                           double lost_packet_share) {
  const std::string key = section + ".genicam";
  const genicam::CameraSetup setup = genicam::CameraSetup::read(settings, section);
  if (const auto obstacle = genicam::genicam_obstacle()) settings.fail(key, *obstacle);
  if (setup.address != "127.0.0.1")
    settings.fail(key, "found another camera, expected 127.0.0.1 for sim to play it");
  if (!has_only_loopback()) {
    settings.fail(
        key,
        "found a network, expected none but loopback, since the simulated camera would answer broadcasts; "
        "run sim and the daemon in `unshare --map-root-user --net`, after `ip link set lo up`");
  }
  try {
    return std::make_unique<GigePort>(setup.address, lost_packet_share);
  } catch (const genicam::DeviceError& error) {
    settings.fail(key, error.what());
  }
}

}  // namespace

std::unique_ptr<CameraPort> open_camera_port(zmq::context_t& context, const Settings& settings,
                                             const std::string& section, const FrameFormat& frame,
                                             double lost_packet_share) {
  if (settings.has(section + ".genicam")) return open_gige_port(settings, section, lost_packet_share);
  return std::make_unique<SocketPort>(context, peer_socket_of(settings, section), frame);
}

}  // namespace aortc::sim
