// Posts and waits on a stream's glibc semaphores through their futex words. glibc's own functions would abort
// or block on a stream that has been truncated or overwritten.
#pragma once

#include "transport/shm/stream.hpp"

namespace aortc::shm {

// These two divide a semaphore's word.
inline constexpr uint64_t kOneSleeper = uint64_t{1} << 32;
constexpr uint32_t posts_in(uint64_t word) { return static_cast<uint32_t>(word); }

// The stream must be new, with all its semaphores' bytes at zero.
void initialise_semaphores(const Stream& stream) noexcept;

// Makes a system call only for a semaphore on which a reader sleeps.
void post_semaphores(const Stream& stream, int32_t writer_pid) noexcept;
void post_semaphore(const Stream& stream, size_t index) noexcept;

struct SemaphoreState {
  int32_t reader_pid;  // who has claimed it; below 1 for nobody
  uint32_t posts;
  bool has_sleeper;  // by glibc's count, which a reader that is killed in its sleep leaves too high
  bool reads_first;  // its reader takes a post only once it has read the values
};
SemaphoreState state_of_semaphore(const Stream& stream, size_t index) noexcept;
// Asks the kernel whether a reader sleeps on the semaphore.
bool has_real_sleeper(const Stream& stream, size_t index) noexcept;

// A semaphore to sleep on, marked with our process id so that other readers choose another.
//
// Some readers wait on a semaphore without marking it. So only a full one is claimed, which shows that the
// writer posts it and that nobody keeps up with it, and a post is taken only from a full one, to make room
// for the next. A count that falls shows that another reader has come.
class SemaphoreClaim {
 public:
  enum class Change { none, posted, lost };

  // Holds none if no semaphore is both full and unmarked, or if the stream is read-only.
  // The search goes down from the one before `last_choice`, and on from the last one.
  SemaphoreClaim(const Stream& stream, size_t last_choice) noexcept;
  ~SemaphoreClaim();
  SemaphoreClaim(const SemaphoreClaim&) = delete;
  SemaphoreClaim& operator=(const SemaphoreClaim&) = delete;

  // Other readers claim without a lock, so a claim can be lost.
  bool held() const noexcept;
  size_t index() const noexcept { return index_; }
  // Sleeps unless the count has changed since the last call. After `lost` the claim is of no more use.
  Change await_post(int64_t longest_ns) noexcept;

 private:
  void make_room() noexcept;

  const Stream& stream_;
  size_t index_ = 0;
  int32_t pid_ = kNobody;
  int32_t* reader_ = nullptr;
  uint64_t* word_ = nullptr;
  uint32_t posts_left_ = 0;  // the count as we left it
};

}  // namespace aortc::shm
