// A GigE Vision camera whose stream is directed at the loop's own socket.
#include <spdlog/fmt/fmt.h>

#include "transport/genicam/camera_keeper.hpp"
#include "transport/genicam/camera_sources.hpp"
#include "transport/genicam/gvsp/packet_source.hpp"

namespace aortc::genicam {
namespace {

// Every GigE Vision camera has these registers, whatever its description calls them.
constexpr uint32_t kTicksPerSecondHigh = 0x93C, kTicksPerSecondLow = 0x940, kPrivilege = 0xA00;
constexpr uint32_t kStreamPort = 0xD00, kPacketSize = 0xD04, kStreamAddress = 0xD18;
// The port and the size have flags in their upper halves. Writing the top one fires a test packet.
constexpr uint32_t kLowHalf = 0xFFFF, kFireTestPacket = 0x80000000, kControlBits = 3;
constexpr int64_t kOverflowWarningEveryNs = 10 * kSecondNs;

class GigeSource final : public gvsp::PacketSource, CameraChannel {
 public:
  GigeSource(const CameraSetup& setup, in_addr camera)
      : PacketSource(camera, setup.frame_bytes()), camera_(camera), keeper_(setup, *this) {}

  bool counts_alone() const noexcept override { return true; }
  SourceControl* control() noexcept override { return &keeper_; }

 private:
  std::string open_stream(Device& device) override {
    const std::optional<gvsp::Route> route = gvsp::Route::to(camera_);
    if (!route) throw DeviceError("the route to it has gone");
    const uint32_t size = device.read_register(kPacketSize);
    if ((size & kLowHalf) > route->mtu_bytes)
      device.write_register(kPacketSize, (size & ~kLowHalf & ~kFireTestPacket) |
                                             static_cast<uint32_t>(route->mtu_bytes / 4 * 4));
    facts().packet_bytes = device.read_register(kPacketSize) & kLowHalf;
    facts().ticks_per_s = ticks_per_s(device);
    ++facts().starts;
    checked_frame_bytes_ = 0;
    device.write_register(kStreamAddress, ntohl(route->local_address.s_addr));
    device.write_register(kStreamPort, socket().port());
    return fmt::format(" in packets of {} bytes, to a socket that holds {} KB", facts().packet_bytes.load(),
                       socket().buffer_bytes() >> 10);
  }

  void close_stream(Device& device) override { device.write_register(kStreamPort, 0); }

  bool is_ours(Device& device) override {
    return (device.read_register(kStreamPort) & kLowHalf) == socket().port() &&
           (device.read_register(kPrivilege) & kControlBits) != 0;
  }

  std::string take_buffer_warning(size_t frame_bytes) override {
    const size_t buffer_bytes = socket().buffer_bytes();
    if (std::exchange(checked_frame_bytes_, frame_bytes) != frame_bytes && buffer_bytes < frame_bytes) {
      return fmt::format("may lose frames, since its socket holds {} KB and a frame has {} KB; {}",
                         buffer_bytes >> 10, frame_bytes >> 10, remedy(frame_bytes));
    }
    if (overflows() == told_overflows_ || steady_ns() < next_overflow_warning_ns_) return {};
    told_overflows_ = overflows();
    next_overflow_warning_ns_ = steady_ns() + kOverflowWarningEveryNs;
    return fmt::format("lost frames, since its socket of {} KB was full (overflows so far: {}); {}",
                       buffer_bytes >> 10, told_overflows_, remedy(frame_bytes));
  }

  std::string remedy(size_t frame_bytes) const {
    const size_t wanted_bytes = gvsp::wanted_buffer_bytes(frame_bytes);
    if (socket().buffer_bytes() >= wanted_bytes)
      return "the loop was held up or is too slow for the camera, so see `aortc doctor`";
    return fmt::format(
        "run `sysctl -w net.core.rmem_max={}`, keep that in /etc/sysctl.d, and restart the daemon",
        wanted_bytes);
  }

  // A camera without a clock need not have these registers.
  static uint64_t ticks_per_s(Device& device) {
    try {
      return uint64_t{device.read_register(kTicksPerSecondHigh)} << 32 |
             device.read_register(kTicksPerSecondLow);
    } catch (const DeviceError&) {
      return 0;
    }
  }

  const in_addr camera_;
  size_t checked_frame_bytes_ = 0;
  uint64_t told_overflows_ = 0;
  int64_t next_overflow_warning_ns_ = 0;
  CameraKeeper keeper_;  // last, as its thread uses the others
};

}  // namespace

std::unique_ptr<Source> make_gige_source(const CameraSetup& setup, in_addr camera) {
  return std::make_unique<GigeSource>(setup, camera);
}

}  // namespace aortc::genicam
