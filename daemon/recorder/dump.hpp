// Writes the end of the flight recorder's tape to disk as a recording. It runs on the Dumper's threads.
#pragma once

#include <stop_token>

#include "daemon/recorder/salvage.hpp"

namespace aortc {

struct DumpPlace {
  explicit DumpPlace(const Settings& settings);
  // Warns at the start if the folder cannot be written to, rather than at the first fault.
  void warn_if_unusable() const;

  std::filesystem::path folder;
  std::string prefix;  // of each dump's name
  uint64_t quota_bytes;
};

struct Dump {
  std::filesystem::path folder;
  uint64_t frames = 0;
  bool whole = false;
};

// Copies the frames that led to a hold. It uses half the quota, and leaves the rest for a fault that may
// follow.
TapeCopy salvage_onset(Recorder& recorder, const DumpPlace& place);

// Writes as much of the tape's end as the quota allows, and removes this loop's oldest dumps to make room. If
// the onset has left the tape, it writes the onset and only the very end. The newest frames are written
// first, so `stop` drops the oldest.
Dump write_dump(Recorder& recorder, const DumpPlace& place, const std::string& reason, TapeCopy onset,
                const std::stop_token& stop);

}  // namespace aortc
