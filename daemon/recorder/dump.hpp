#pragma once

#include <stop_token>

#include "daemon/recorder/salvage.hpp"

namespace aortc {

struct DumpPlace {
  explicit DumpPlace(const Settings& settings);
  // Says so now, rather than at the first fault.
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

// What led to a hold, with room left in the quota for the fault that may follow.
Salvage salvage_onset(Recorder& recorder, const DumpPlace& place);

// Writes as much of the tape's end as the quota allows, and removes this loop's oldest dumps to make room.
// With an onset, it writes that and only the very end. The newest frames go first, and `stop` leaves out the
// rest.
Dump write_dump(Recorder& recorder, const DumpPlace& place, const std::string& reason, Salvage onset,
                const std::stop_token& stop);

}  // namespace aortc
