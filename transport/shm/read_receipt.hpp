// Finds out whether a stream's driver has read the last write. It is for the loop thread.
#pragma once

#include <optional>

#include "transport/shm/semaphores.hpp"

namespace aortc::shm {

// A driver takes a post before it reads the values, so a taken post proves only that it has read the write
// before. The last one is proved read when the driver sleeps on its semaphore, or takes a second post for it.
// A driver with a DriverClaim reads first, so it has finished once it has taken its post.
class ReadReceipt {
 public:
  explicit ReadReceipt(size_t semaphore) noexcept : semaphore_(semaphore) {}

  bool is_post_taken(const Stream& stream) const noexcept;
  bool has_finished_reading(const Stream& stream) noexcept;
  // See Sink::confirm_read.
  bool confirm(const Stream& stream, bool may_repeat, int64_t now_ns) noexcept;
  // Call it between frames, so that none waits for the proof. If the last write needed a second post, this
  // one gets its own early.
  void confirm_ahead(const Stream& stream) noexcept;
  void note_write() noexcept;

 private:
  size_t semaphore_;
  bool finished_ = false;  // with the last write
  bool spins_ = false;
  std::optional<int64_t> awake_since_ns_;
  bool posted_again_ = false;
  bool needed_ = false,
       last_needed_ = false;  // whether a second post was needed for this write, and the last
};

}  // namespace aortc::shm
