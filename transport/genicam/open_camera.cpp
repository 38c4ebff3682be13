#include "transport/genicam/open_camera.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "transport/genicam/camera_setup.hpp"
#include "transport/genicam/gvsp/stream_socket.hpp"

namespace aortc::genicam {
namespace {

// Aravis takes several seconds to give up on a camera that is not there, which would hold up the daemon's
// exit. So the camera is first asked for its version register, in GVCP.
void require_answer(in_addr camera) {
  constexpr uint16_t kControlPort = 3956, kAccessDenied = 0x8006;
  constexpr std::array<uint8_t, 12> kReadVersion{0x42, 0x01, 0x00, 0x80, 0x00, 0x04, 0x00, 0x01};
  constexpr int kWaitMs = 500;
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const sockaddr_in peer{.sin_family = AF_INET, .sin_port = htons(kControlPort), .sin_addr = camera};
  pollfd answer{socket.get(), POLLIN, 0};
  uint16_t status = 0;
  if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer) != 0 ||
      send(socket.get(), kReadVersion.data(), kReadVersion.size(), 0) < 0 || poll(&answer, 1, kWaitMs) != 1 ||
      recv(socket.get(), &status, sizeof status, MSG_DONTWAIT) != sizeof status)
    throw CameraProblem("absent", "does not answer: is it plugged in, powered, and at that address?");
  if (ntohs(status) == kAccessDenied) throw CameraProblem::held();
}

std::unique_ptr<Device> open_by_address(in_addr camera) {
  const std::optional<gvsp::Route> route = gvsp::Route::to(camera);
  if (!route) throw CameraProblem("absent", "is on no network that this host can reach");
  require_answer(camera);
  return open_gige_device(route->local_address, camera);
}

}  // namespace

std::unique_ptr<Device> open_camera(const std::string& address) {
  try {
    const std::optional<in_addr> ipv4 = ipv4_address(address);
    if (auto device = ipv4 ? open_by_address(*ipv4) : open_device_with_id(address)) return device;
  } catch (const CameraProblem&) {
    throw;
  } catch (const DeviceError& error) {
    throw CameraProblem("unusable", std::string("cannot be opened: ") + error.what());
  }
  throw CameraProblem(
      "absent",
      "is not among the USB cameras that this user may open; give a GigE Vision camera by its IPv4 address");
}

}  // namespace aortc::genicam
