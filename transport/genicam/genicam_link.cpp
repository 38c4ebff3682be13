#include "transport/genicam/genicam_link.hpp"

#include "base/error.hpp"
#include "transport/genicam/camera_sources.hpp"
#include "transport/genicam/device/device.hpp"
#include "transport/genicam/gvsp/stream_socket.hpp"

namespace aortc {
namespace {

class GenicamLink final : public Link {
 public:
  explicit GenicamLink(genicam::CameraSetup setup)
      : setup_(std::move(setup)), ipv4_(genicam::ipv4_address(setup_.address)) {}

  std::string key() const override { return setup_.section + ".genicam"; }
  std::string address() const override { return "genicam://" + setup_.address; }
  std::string describe() const override {
    return (ipv4_ ? "the GigE Vision camera " : "the GenICam camera ") + setup_.address;
  }
  std::string noun() const override { return "a GenICam camera"; }
  bool shareable() const override { return false; }

  std::optional<DatagramNeeds> datagram_needs() const override {
    if (!ipv4_) return std::nullopt;
    const std::optional<gvsp::Route> route = gvsp::Route::to(*ipv4_);
    return DatagramNeeds{gvsp::wanted_buffer_bytes(setup_.frame_bytes()),
                         route ? std::optional(route->mtu_bytes) : std::nullopt, setup_.frame_bytes()};
  }

  std::unique_ptr<Source> open_source(zmq::context_t& /*context*/, bool /*spin*/,
                                      const OpenWindow& /*open_window*/) const override {
    if (const auto obstacle = genicam::genicam_obstacle()) throw InputError({}, key(), *obstacle);
    return ipv4_ ? genicam::make_gige_source(setup_, *ipv4_) : genicam::make_whole_frame_source(setup_);
  }

  std::unique_ptr<Sink> open_sink(const MessageHeader& /*shape*/) const override {
    throw std::logic_error("only a source has the key genicam");
  }

 private:
  const genicam::CameraSetup setup_;
  const std::optional<in_addr> ipv4_;
};

}  // namespace

LinkPtr read_genicam_link(const LinkSection& section) {
  return std::make_shared<GenicamLink>(genicam::CameraSetup::read(section.settings, section.key));
}

}  // namespace aortc
