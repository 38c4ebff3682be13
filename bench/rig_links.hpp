// Both ends of the links between the loop and the simulated cameras and mirror of a bench trial.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/transports.hpp"
#include "transport/link/link.hpp"

namespace aortc::bench {

// See Link::holds_newest_only.
bool holds_newest_only(const Transport& transport);

struct RigLinks {
  // The sockets or streams are made in `files_folder`, and named after the sensors and the mirror.
  RigLinks(const Transport& transport, const std::vector<std::string>& sensors,
           std::filesystem::path files_folder);

  std::filesystem::path folder;
  bool stock_peers, sends_packets;
  std::vector<LinkPtr> loop_sources, camera_sinks;  // one of each for every sensor, unless it sends packets
  LinkPtr loop_sink, mirror_source;
};

}  // namespace aortc::bench
