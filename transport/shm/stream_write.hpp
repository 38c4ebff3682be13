// The writer's half of a stream's seqlock, which the daemon's sink and the driver library share.
#pragma once

#include "transport/shm/stream.hpp"

namespace aortc::shm {

struct FinishedWrite {
  uint64_t frame = 0;   // the new counter, which must differ from the last
  int64_t time_ns = 0;  // UTC, or 0 for now
  int32_t writer_pid = kNobody;
  size_t slice = 0;
};

// Readers take nothing from the stream between these two calls.
void begin_write(const Stream& stream) noexcept;
// Stamps the write, publishes it and posts the semaphores.
void finish_write(const Stream& stream, const FinishedWrite& write) noexcept;

}  // namespace aortc::shm
