#include "transport/shm/read_receipt.hpp"

#include <utility>

#include "base/clock.hpp"

namespace aortc::shm {
namespace {

// A second post makes a driver write its mirror again, so one that is merely busy gets this long to sleep.
constexpr int64_t kLongestAwakeNs = 50 * kMillisecondNs;

}  // namespace

bool ReadReceipt::is_post_taken(const Stream& stream) const noexcept {
  return state_of_semaphore(stream, semaphore_).posts == 0;
}

bool ReadReceipt::has_finished_reading(const Stream& stream) noexcept {
  if (finished_) return true;
  const SemaphoreState semaphore = state_of_semaphore(stream, semaphore_);
  finished_ = semaphore.posts == 0 &&
              (semaphore.reads_first || (semaphore.has_sleeper && has_real_sleeper(stream, semaphore_)));
  if (finished_) spins_ = last_needed_ = false;
  return finished_;
}

bool ReadReceipt::confirm(const Stream& stream, bool may_repeat, int64_t now_ns) noexcept {
  if (!is_post_taken(stream)) return false;
  if (!awake_since_ns_) awake_since_ns_ = now_ns;
  spins_ = spins_ || now_ns - *awake_since_ns_ >= kLongestAwakeNs;
  if (!spins_ || !may_repeat) return spins_;
  needed_ = true;
  if (std::exchange(posted_again_, true)) return true;
  post_semaphore(stream, semaphore_);
  return false;
}

void ReadReceipt::confirm_ahead(const Stream& stream) noexcept {
  if (has_finished_reading(stream) || !last_needed_ || posted_again_ || !is_post_taken(stream)) return;
  posted_again_ = true;
  post_semaphore(stream, semaphore_);
}

void ReadReceipt::note_write() noexcept {
  last_needed_ = std::exchange(needed_, false);
  finished_ = posted_again_ = false;
  awake_since_ns_.reset();
}

}  // namespace aortc::shm
