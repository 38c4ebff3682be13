// What a configuration asks of a GenICam camera.
#pragma once

#include <netinet/in.h>

#include <map>
#include <optional>
#include <string>

#include "config/settings.hpp"
#include "formats/message.hpp"

namespace aortc::genicam {

using FeatureValues = std::map<std::string, std::string>;

// Nothing unless the address is a GigE Vision camera's.
std::optional<in_addr> ipv4_address(const std::string& address);

struct CameraSetup {
  // `section` is a sensor's source. Throws InputError.
  static CameraSetup read(const Settings& settings, const std::string& section);

  size_t frame_bytes() const { return size_t{width} * height * value_bytes(dtype); }
  bool has_frame_of(const CameraSetup& other) const {
    return width == other.width && height == other.height && dtype == other.dtype;
  }
  bool operator==(const CameraSetup&) const = default;

  std::string section, address;
  uint32_t width = 0, height = 0;
  DataType dtype = DataType::uint16;
  FeatureValues features;  // with Width and Height
};

}  // namespace aortc::genicam
