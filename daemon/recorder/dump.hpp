#pragma once

#include "daemon/recorder/recorder.hpp"

namespace aortc {

struct DumpPlace {
  explicit DumpPlace(const Settings& settings);

  std::filesystem::path folder;
  uint64_t quota_bytes;
};

struct Dump {
  std::filesystem::path folder;
  uint64_t frames = 0;
};

// Writes as much of the tape's end as the quota allows, and removes this loop's oldest dumps to make room.
Dump write_dump(Recorder& recorder, const DumpPlace& place, const std::string& reason);

}  // namespace aortc
