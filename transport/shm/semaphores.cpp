#include "transport/shm/semaphores.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "base/clock.hpp"
#include "base/process_exists.hpp"

namespace aortc::shm {
namespace {

constexpr uint32_t kMostPosts = 10;
constexpr uint32_t kBetweenProcesses = 128;

bool post_unless_full(Semaphore& semaphore) {
  const std::atomic_ref word(semaphore.word);
  if (posts_in(word.load(std::memory_order_relaxed)) >= kMostPosts) return false;
  if (word.fetch_add(1) >= kOneSleeper) syscall(SYS_futex, &semaphore.word, FUTEX_WAKE, 1);
  return true;
}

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
    if (post_unless_full(semaphores[at])) store_shared(stream.at<int32_t>(layout.writers_at)[at], writer_pid);
  }
  post_unless_full(semaphores[layout.semaphores]);  // the logger's
}

void post_semaphore(const Stream& stream, size_t index) noexcept {
  post_unless_full(stream.at<Semaphore>(stream.layout().semaphores_at)[index]);
}

SemaphoreState state_of_semaphore(const Stream& stream, size_t index) noexcept {
  const Layout& layout = stream.layout();
  Semaphore& semaphore = stream.at<Semaphore>(layout.semaphores_at)[index];
  const uint64_t word = load_shared(semaphore.word, std::memory_order_acquire);
  const int32_t reader_pid = load_shared(stream.at<int32_t>(layout.readers_at)[index]);
  return {.reader_pid = reader_pid,
          .posts = posts_in(word),
          .has_sleeper = word >= kOneSleeper,
          .reads_first = reader_pid > 0 && load_shared(semaphore.reads_first_pid) == reader_pid};
}

// Moving a sleeper to the queue that it is in already changes nothing, and returns how many were moved.
bool has_real_sleeper(const Stream& stream, size_t index) noexcept {
  uint64_t* word = &stream.at<Semaphore>(stream.layout().semaphores_at)[index].word;
  return syscall(SYS_futex, word, FUTEX_REQUEUE, /*to wake=*/0, /*to move=*/1L, word) > 0;
}

SemaphoreClaim::SemaphoreClaim(const Stream& stream, size_t last_choice) noexcept : stream_(stream) {
  if (!stream.writable()) return;
  const Layout& layout = stream.layout();
  for (size_t ahead = layout.semaphores; ahead-- > 0;) {
    const size_t at = (last_choice + ahead) % layout.semaphores;
    uint64_t& word = stream.at<Semaphore>(layout.semaphores_at)[at].word;
    int32_t& reader = stream.at<int32_t>(layout.readers_at)[at];
    int32_t earlier = load_shared(reader);
    posts_left_ = posts_in(load_shared(word));
    if (posts_left_ < kMostPosts || process_exists(earlier) || !stream.intact()) continue;
    pid_ = getpid();
    if (!std::atomic_ref(reader).compare_exchange_strong(earlier, pid_)) continue;
    index_ = at;
    reader_ = &reader;
    word_ = &word;
    // We count as a sleeper for as long as we hold the claim. That saves two writes a frame to memory that
    // another process may have reused.
    std::atomic_ref(word).fetch_add(kOneSleeper);
    make_room();
    return;
  }
}

SemaphoreClaim::~SemaphoreClaim() {
  if (word_ == nullptr) return;
  if (held()) {
    if (load_shared(*word_) >= kOneSleeper) std::atomic_ref(*word_).fetch_sub(kOneSleeper);
    store_shared(*reader_, kNobody, std::memory_order_release);
  }
  // A post wakes only one sleeper, and our last wake-up may have been meant for another reader.
  syscall(SYS_futex, word_, FUTEX_WAKE, 1);
}

bool SemaphoreClaim::held() const noexcept {
  return reader_ != nullptr && stream_.intact() && load_shared(*reader_) == pid_;
}

SemaphoreClaim::Change SemaphoreClaim::await_post(int64_t longest_ns) noexcept {
  const timespec longest{.tv_sec = longest_ns / kSecondNs, .tv_nsec = longest_ns % kSecondNs};
  syscall(SYS_futex, word_, FUTEX_WAIT, posts_left_, &longest);
  const uint32_t posts = posts_in(load_shared(*word_, std::memory_order_acquire));
  if (posts < posts_left_ || !held()) return Change::lost;
  if (std::exchange(posts_left_, posts) == posts) return Change::none;
  make_room();
  return Change::posted;
}

// Takes one post from a full semaphore, so that the writer posts it again. A count beyond the usual limit is
// left alone, since that writer always posts.
void SemaphoreClaim::make_room() noexcept {
  uint64_t word = load_shared(*word_);
  while (posts_in(word) == kMostPosts) {
    if (!std::atomic_ref(*word_).compare_exchange_weak(word, word - 1)) continue;
    posts_left_ = kMostPosts - 1;
    return;
  }
}

}  // namespace aortc::shm
