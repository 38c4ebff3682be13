// The checks of a camera's network, declared in checks.hpp.
#include <spdlog/fmt/fmt.h>

#include "bench/doctor/checks.hpp"

namespace aortc::doctor {
namespace {

Finding check_buffer(const Node& node, const std::string& sensor, const DatagramNeeds& needs) {
  const std::optional<double> most_bytes = node.number("proc/sys/net/core/rmem_max");
  if (!most_bytes) return {Level::note, "socket buffer", "the kernel does not show net.core.rmem_max"};
  const std::string found = fmt::format("a socket may hold {:.0f} KB, and {} wants {} KB", *most_bytes / 1024,
                                        sensor, needs.buffer_bytes / 1024);
  if (*most_bytes >= static_cast<double>(needs.buffer_bytes)) return {Level::ok, "socket buffer", found};
  return {Level::warn, "socket buffer", found + ", or it may lose frames",
          fmt::format("sysctl -w net.core.rmem_max={}, and keep that in /etc/sysctl.d", needs.buffer_bytes)};
}

Finding check_mtu(const std::string& sensor, const DatagramNeeds& needs) {
  constexpr size_t kJumboBytes = 8000, kFewPackets = 16;
  if (!needs.mtu_bytes) {
    return {Level::warn, "MTU", fmt::format("no route leads to the camera of {}", sensor),
            "give an interface an address in the camera's subnet"};
  }
  const std::string found =
      fmt::format("the route to the camera of {} carries {} bytes", sensor, *needs.mtu_bytes);
  if (*needs.mtu_bytes >= kJumboBytes || needs.frame_bytes <= kFewPackets * *needs.mtu_bytes)
    return {Level::ok, "MTU", found};
  return {Level::warn, "MTU",
          fmt::format("{}, so a frame takes over {} packets", found, needs.frame_bytes / *needs.mtu_bytes),
          "set an MTU of 9000 on the interface and any switch, and the feature GevSCPSPacketSize to 8192"};
}

}  // namespace

std::vector<Finding> check_camera_network(const Node& node, const std::string& sensor,
                                          const DatagramNeeds& needs) {
  return {check_buffer(node, sensor, needs), check_mtu(sensor, needs)};
}

}  // namespace aortc::doctor
