// The driver's side of DriverWatch: its claim on one semaphore of a sink's stream. One thread uses it.
#pragma once

#include "transport/shm/semaphores.hpp"

namespace aortc::shm {

// The holder takes a post only after it has read the values, and marks the semaphore to say so. A taken post
// then proves the read, so the daemon neither waits for a spinning driver to sleep nor posts it twice.
class DriverClaim {
 public:
  // Throws Unusable if the stream is read-only, or has no free semaphore.
  explicit DriverClaim(const Stream& stream);
  ~DriverClaim();
  DriverClaim(const DriverClaim&) = delete;
  DriverClaim& operator=(const DriverClaim&) = delete;

  // Other readers claim without a lock, so a claim can be lost.
  bool held() const noexcept { return stream_.intact() && load_shared(*reader_) == pid_; }
  // The acquire pairs with the writer's post, so the writes that were posted are visible.
  uint32_t posts() const noexcept {
    return posts_in(load_shared(semaphore_->word, std::memory_order_acquire));
  }
  void take_posts(uint32_t most) noexcept;
  // Sleeps while there is no post. False if a signal ended the sleep.
  bool await_post(int64_t longest_ns) noexcept;

 private:
  bool try_claim(size_t index) noexcept;

  const Stream& stream_;
  const int32_t pid_ = getpid();
  Semaphore* semaphore_ = nullptr;
  int32_t* reader_ = nullptr;
};

}  // namespace aortc::shm
