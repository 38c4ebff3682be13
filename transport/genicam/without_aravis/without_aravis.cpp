// Stands in for transport/genicam/aravis in libaortc, and in a build without Aravis.
#include "transport/genicam/device/device.hpp"
#include "transport/genicam/device/fake_camera.hpp"

namespace aortc::genicam {
namespace {

constexpr const char* kObstacle = "this program was built without Aravis";

}  // namespace

std::optional<std::string> genicam_obstacle() { return kObstacle; }

std::unique_ptr<Device> open_gige_device(in_addr /*local_address*/, in_addr /*camera*/) {
  throw DeviceError(kObstacle);
}

std::unique_ptr<Device> open_device_with_id(const std::string& /*id*/) { throw DeviceError(kObstacle); }

std::vector<FoundCamera> discover_cameras() { throw DeviceError(kObstacle); }

std::unique_ptr<FakeCamera> make_fake_camera(const std::string& /*address*/, double /*lost_packet_share*/) {
  throw DeviceError(kObstacle);
}

}  // namespace aortc::genicam
