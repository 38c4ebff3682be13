#include "daemon/transport/shm/semaphores.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "config/clock.hpp"

namespace aortc::shm {
namespace {

constexpr uint32_t kMostPosts = 10;
constexpr uint32_t kBetweenProcesses = 128;
constexpr uint64_t kOneSleeper = uint64_t{1} << 32;

uint32_t posts_in(uint64_t word) { return static_cast<uint32_t>(word); }

bool post_unless_full(Semaphore& semaphore) {
  const std::atomic_ref word(semaphore.word);
  if (posts_in(word.load(std::memory_order_relaxed)) >= kMostPosts) return false;
  if (word.fetch_add(1) >= kOneSleeper) syscall(SYS_futex, &semaphore.word, FUTEX_WAKE, 1);
  return true;
}

bool is_running(int32_t pid) { return pid > 0 && (getpgid(pid) >= 0 || errno != ESRCH); }

}  // namespace

void initialise_semaphores(const Stream& stream) noexcept {
  const Layout& layout = stream.layout();
  for (size_t at = 0; at < layout.semaphores; ++at) {
    stream.at<Semaphore>(layout.semaphores_at)[at].sharing = kBetweenProcesses;
    stream.at<int32_t>(layout.readers_at)[at] = kNobody;
    stream.at<int32_t>(layout.writers_at)[at] = kNobody;
  }
}

void post_semaphores(const Stream& stream, int32_t writer_pid) noexcept {
  const Layout& layout = stream.layout();
  auto* semaphores = stream.at<Semaphore>(layout.semaphores_at);
  for (size_t at = 0; at < layout.semaphores; ++at) {
    if (post_unless_full(semaphores[at])) poke(stream.at<int32_t>(layout.writers_at)[at], writer_pid);
  }
  post_unless_full(semaphores[layout.semaphores]);  // the logger's
}

// From the last one down, since a reader that waits without a claim tends to use the first.
SemaphoreClaim::SemaphoreClaim(const Stream& stream) noexcept : stream_(stream), pid_(getpid()) {
  if (!stream.writable()) return;
  const Layout& layout = stream.layout();
  for (size_t at = layout.semaphores; at-- > 0;) {
    int32_t& reader = stream.at<int32_t>(layout.readers_at)[at];
    int32_t earlier = peek(reader);
    if (is_running(earlier) || !stream.intact()) continue;
    if (!std::atomic_ref(reader).compare_exchange_strong(earlier, pid_)) continue;
    reader_ = &reader;
    word_ = &stream.at<Semaphore>(layout.semaphores_at)[at].word;
    // Counted as asleep throughout, which saves two writes a frame to memory that may have a new meaning.
    std::atomic_ref(*word_).fetch_add(kOneSleeper);
    return;
  }
}

SemaphoreClaim::~SemaphoreClaim() {
  if (!held()) return;
  if (peek(*word_) >= kOneSleeper) std::atomic_ref(*word_).fetch_sub(kOneSleeper);
  poke(*reader_, kNobody, std::memory_order_release);
}

bool SemaphoreClaim::held() const noexcept {
  return reader_ != nullptr && stream_.intact() && peek(*reader_) == pid_;
}

bool SemaphoreClaim::take_posts(int64_t longest_ns) const noexcept {
  const timespec longest{.tv_sec = longest_ns / kSecondNs, .tv_nsec = longest_ns % kSecondNs};
  syscall(SYS_futex, word_, FUTEX_WAIT, 0, &longest);
  if (posts_in(peek(*word_)) == 0) return false;
  if (held()) return posts_in(std::atomic_ref(*word_).fetch_and(~(kOneSleeper - 1))) > 0;
  syscall(SYS_futex, word_, FUTEX_WAKE, 1);  // the wake-up may have been meant for its new owner
  return false;
}

}  // namespace aortc::shm
