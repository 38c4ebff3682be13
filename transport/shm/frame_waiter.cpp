#include "transport/shm/frame_waiter.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace aortc::shm {
namespace {

// The interval at which the counter is polled while frames come and no post can be counted on.
constexpr int64_t kShortestPollNs = 25'000, kLongestPollNs = 100'000;
constexpr int64_t kPollingAfterActivityNs = kSecondNs;
// One frame may be seen just before its post, so it takes several to show that the posts have stopped.
constexpr unsigned kMostUnpostedFrames = 3;
constexpr unsigned kFramesToFindSemaphore = 32;
constexpr unsigned kFramesPerMeasurement = 64;

}  // namespace

FrameWaiter::FrameWaiter(const Stream& stream, int64_t nominal_period_ns) noexcept
    : stream_(stream),
      last_frame_(stream.frames_when_opened()),
      nominal_period_ns_(nominal_period_ns),
      period_ns_(nominal_period_ns) {
  seek_semaphore();
}

bool FrameWaiter::await_frame(int64_t until_ns) noexcept {
  for (int64_t now_ns = steady_ns(); now_ns < until_ns;) {
    // The search for a semaphore is put off until here, so that it does not delay the last frame's wake-up.
    if (std::exchange(seek_due_, false) && !claim_) seek_semaphore();
    const bool posted = sleep_until_post(std::min(longest_sleep_ns(now_ns), until_ns - now_ns));
    const bool new_frame = take_new_frame();
    now_ns = steady_ns();
    if (posted || new_frame) last_activity_ns_ = now_ns;
    if (claim_) match_post_to_frame(posted, new_frame);
    if (!new_frame) continue;
    measure_period(now_ns);
    unclaimed_frames_ = claim_ ? 0 : unclaimed_frames_ + 1;
    seek_due_ = true;
    return true;
  }
  return false;
}

bool FrameWaiter::lacks_semaphore() const noexcept {
  return !stream_.writable() || unclaimed_frames_ >= kFramesToFindSemaphore;
}

int64_t FrameWaiter::longest_sleep_ns(int64_t now_ns) const noexcept {
  const int64_t quiet_ns = now_ns - last_activity_ns_;
  const bool post_expected = claim_ && claim_posted_ && !post_ahead_ && unposted_frames_ == 0;
  if (!post_expected && quiet_ns < kPollingAfterActivityNs)
    return std::clamp(period_ns_ / 4, kShortestPollNs, kLongestPollNs);
  // A punctual post comes before this sleep ends, so a steady camera costs one wake-up a frame.
  const int64_t until_overdue_ns = period_ns_ + period_ns_ / 4 - quiet_ns;
  return std::max({until_overdue_ns, period_ns_ / 2, kLongestPollNs});
}

bool FrameWaiter::sleep_until_post(int64_t longest_ns) noexcept {
  if (!claim_) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(longest_ns));
    return false;
  }
  const auto change = claim_->await_post(longest_ns);
  if (change == SemaphoreClaim::Change::lost) {
    claim_.reset();
    seek_due_ = true;
  }
  return change == SemaphoreClaim::Change::posted;
}

bool FrameWaiter::take_new_frame() noexcept {
  Header& header = stream_.header();
  const uint64_t frame = load_shared(header.frames, std::memory_order_acquire);
  if (frame == last_frame_ || load_shared(header.writing, std::memory_order_acquire) != 0) return false;
  last_frame_ = frame;
  return true;
}

void FrameWaiter::match_post_to_frame(bool posted, bool new_frame) noexcept {
  if (posted) {
    claim_posted_ = true;
    post_ahead_ = !new_frame && unposted_frames_ == 0;
    unposted_frames_ = 0;
  } else if (new_frame && !std::exchange(post_ahead_, false) && ++unposted_frames_ == kMostUnpostedFrames) {
    // The semaphore is left short of full, so it is not claimed again until its writer posts it.
    claim_.reset();
  }
}

void FrameWaiter::measure_period(int64_t now_ns) noexcept {
  if (++measured_frames_ < kFramesPerMeasurement) return;
  const int64_t elapsed_ns = now_ns - std::exchange(measuring_since_ns_, now_ns);
  period_ns_ = std::min(nominal_period_ns_, elapsed_ns / std::exchange(measured_frames_, 0));
}

// The first search begins at the last semaphore, since other readers tend to choose the first. A later one
// comes last to the semaphore that was given up, which a slow reader may be using though it is full.
void FrameWaiter::seek_semaphore() noexcept {
  if (!claim_.emplace(stream_, last_choice_).held()) return claim_.reset();
  last_choice_ = claim_->index();
  claim_posted_ = post_ahead_ = false;
  unposted_frames_ = 0;
}

}  // namespace aortc::shm
