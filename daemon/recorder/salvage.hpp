// Copies the end of the tape, with its parameters, before the loop overwrites it.
#pragma once

#include <deque>
#include <map>

#include "daemon/recorder/recorder.hpp"

namespace aortc {

struct TapeCopy {
  std::deque<TapeChunk> stretches;
  std::map<uint64_t, std::shared_ptr<const Generation>> generations;
  uint64_t begin = 0, end = 0;  // on the tape
  uint64_t disk_bytes = 0;
};

// Throws if the quota has no room for one stretch.
TapeCopy copy_tape_end(Recorder& recorder, uint64_t quota_bytes, size_t most_stretches = SIZE_MAX);

}  // namespace aortc
