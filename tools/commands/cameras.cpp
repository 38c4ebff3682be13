// `aortc cameras` lists the GenICam cameras in reach, or the features of one.
#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "cli/command_line.hpp"
#include "transport/genicam/open_camera.hpp"

namespace aortc {
namespace {

void list_cameras() {
  const std::vector<genicam::FoundCamera> cameras = genicam::discover_cameras();
  if (cameras.empty())
    throw std::runtime_error("found no camera; one behind a router answers only to its address");
  for (const genicam::FoundCamera& camera : cameras) {
    fmt::print("{}\n",
               printable(fmt::format("{:15}  {:10}  {} {}, serial number {}", camera.address, camera.protocol,
                                     camera.vendor, camera.model, camera.serial_number)));
  }
}

void list_features(const std::string& address) {
  std::unique_ptr<genicam::Device> device;
  try {
    device = genicam::open_camera(address);
  } catch (const genicam::CameraProblem& problem) {
    throw std::runtime_error(printable(fmt::format("the camera {} {}", address, problem.what())));
  }
  std::string category;
  for (const genicam::Feature& feature : device->features()) {
    if (std::exchange(category, feature.category) != feature.category)
      fmt::print("{}\n", printable(category));
    const std::string setting = fmt::format("{}: {}", feature.name, feature.value);
    const std::string remark = feature.is_writable ? feature.range : "read-only";
    fmt::print("  {}\n", printable(remark.empty() ? setting : fmt::format("{:40}  # {}", setting, remark)));
  }
}

}  // namespace

void declare_cameras(Command& command) {
  auto address = std::make_shared<std::string>();
  command.option("ADDRESS", *address,
                 "The camera whose features to list; without it, the networks are searched");
  command.action([address] {
    if (const auto obstacle = genicam::genicam_obstacle()) throw std::runtime_error(*obstacle);
    address->empty() ? list_cameras() : list_features(*address);
    return 0;
  });
}

}  // namespace aortc
