// A stream's semaphores. They are glibc's, but its functions trust the bytes that they are given: they abort
// or block on a stream that has been cut short or overwritten. These work on the same words, and do neither.
#pragma once

#include "daemon/transport/shm/stream.hpp"

namespace aortc::shm {

// For a new stream, whose bytes are zeros.
void initialise_semaphores(const Stream& stream) noexcept;

// Makes a system call only for a semaphore on which a reader sleeps.
void post_semaphores(const Stream& stream, int32_t writer_pid) noexcept;

// A reader's own semaphore, marked with its process id so that other readers choose another.
class SemaphoreClaim {
 public:
  // Holds none if all are taken, or the stream is read-only.
  explicit SemaphoreClaim(const Stream& stream) noexcept;
  ~SemaphoreClaim();
  SemaphoreClaim(const SemaphoreClaim&) = delete;
  SemaphoreClaim& operator=(const SemaphoreClaim&) = delete;

  // Other readers claim without a lock, so a claim can be lost.
  bool held() const noexcept;
  // Sleeps unless there are posts, and returns whether it took any. It takes them all.
  bool take_posts(int64_t longest_ns) const noexcept;

 private:
  const Stream& stream_;
  const int32_t pid_;
  int32_t* reader_ = nullptr;
  uint64_t* word_ = nullptr;
};

}  // namespace aortc::shm
