#include "transport/shm/driver_claim.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "base/clock.hpp"
#include "base/process_exists.hpp"

namespace aortc::shm {

// The search begins at the last semaphore, since readers that claim none tend to use the first. A sleeper may
// be such a reader or one that was killed, so its semaphore is the last resort.
DriverClaim::DriverClaim(const Stream& stream) : stream_(stream) {
  if (!stream.writable()) throw Unusable("found it read-only, expected to write to a semaphore");
  for (const bool has_sleeper : {false, true}) {
    for (size_t at = stream.layout().semaphores; at-- > 0;) {
      if (state_of_semaphore(stream, at).has_sleeper == has_sleeper && try_claim(at)) return;
    }
  }
  throw Unusable("found no free semaphore, expected one for the driver");
}

// A forked child leaves the claim to its parent.
DriverClaim::~DriverClaim() {
  if (!held() || getpid() != pid_) return;
  store_shared(semaphore_->reads_first_pid, 0);
  store_shared(*reader_, kNobody, std::memory_order_release);
}

bool DriverClaim::try_claim(size_t index) noexcept {
  reader_ = stream_.at<int32_t>(stream_.layout().readers_at) + index;
  semaphore_ = stream_.at<Semaphore>(stream_.layout().semaphores_at) + index;
  int32_t earlier = load_shared(*reader_);
  if (process_exists(earlier) || !std::atomic_ref(*reader_).compare_exchange_strong(earlier, pid_))
    return false;
  store_shared(semaphore_->reads_first_pid, pid_);
  take_posts(UINT32_MAX);
  return true;
}

// The exchange also releases: the reading of the values is over before the writer sees the post gone.
void DriverClaim::take_posts(uint32_t most) noexcept {
  const std::atomic_ref word(semaphore_->word);
  uint64_t seen = word.load(std::memory_order_relaxed);
  while (posts_in(seen) > 0 && !word.compare_exchange_weak(seen, seen - std::min(posts_in(seen), most))) {
  }
}

bool DriverClaim::await_post(int64_t longest_ns) noexcept {
  const timespec longest{.tv_sec = longest_ns / kSecondNs, .tv_nsec = longest_ns % kSecondNs};
  const std::atomic_ref word(semaphore_->word);
  word.fetch_add(kOneSleeper);
  const bool interrupted =
      syscall(SYS_futex, &semaphore_->word, FUTEX_WAIT, 0, &longest) != 0 && errno == EINTR;
  // A stream that was initialised anew meanwhile no longer counts us.
  if (stream_.intact() && word.load(std::memory_order_relaxed) >= kOneSleeper) word.fetch_sub(kOneSleeper);
  return !interrupted;
}

}  // namespace aortc::shm
