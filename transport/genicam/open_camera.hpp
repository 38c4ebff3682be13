// Opens a camera by its address, and says plainly why if it cannot.
#pragma once

#include "transport/genicam/device/device.hpp"

namespace aortc::genicam {

struct CameraProblem : DeviceError {
  // `text` follows "the camera ADDRESS".
  CameraProblem(std::string_view named_cause, const std::string& text)
      : DeviceError(text), cause(named_cause) {}

  static CameraProblem held() { return {"held", "is held by another program"}; }

  std::string_view cause;  // a literal
};

// The camera may open without being under our control. Throws CameraProblem.
std::unique_ptr<Device> open_camera(const std::string& address);

}  // namespace aortc::genicam
