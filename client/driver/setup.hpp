// Turns the arguments of aortc_camera_open() and aortc_mirror_open() into a checked description of the
// driver's end.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/driver/aortc.h"
#include "client/driver/command_limits.hpp"
#include "transport/link/link.hpp"

namespace aortc::driver {

struct OpenRequest {
  std::string where, name;
  aortc_options options;
};

// The driver's end of a link: a socket, or else a stream.
struct LinkSetup {
  std::optional<PeerSocket> socket;
  std::filesystem::path stream_file;
  MessageHeader shape;
  bool spin = false;
};

struct MirrorSetup {
  LinkSetup link;
  CommandLimits limits;
  std::vector<std::byte> position;  // empty if it is not known
  int64_t period_ns = 0;
  double ramp_s = 0.5;  // of an SdkMirror's way to zero
};

// These throw InputError. Of the configuration's array files, only the mirror's own are read.
LinkSetup camera_setup(const OpenRequest& request);
MirrorSetup mirror_setup(const OpenRequest& request);
// Also checks that the SDK can take every command.
MirrorSetup sdk_mirror_setup(const OpenRequest& request, const aortc_sdk& sdk);

}  // namespace aortc::driver
