// Pinned host memory that the GPU writes a result into, while the loop thread polls it.
#pragma once

#include <atomic>
#include <cwchar>

#include "base/clock.hpp"
#include "gpu/cuda/runtime/handles.hpp"
#include "gpu/plan/words.hpp"
#include "pipeline/common/threads.hpp"

namespace aortc {

// A word has arrived when it is no longer kAwaited.
template <class T>
class PolledReply {
 public:
  explicit PolledReply(size_t count) : memory_(count) { expect(); }

  uint32_t* words() const noexcept { return reinterpret_cast<uint32_t*>(memory_.data()); }
  std::span<const T> values() const noexcept { return memory_.span(); }

  void expect() noexcept { std::memset(memory_.data(), 0xff, values().size_bytes()); }

  bool await(int64_t deadline_ns) const noexcept {
    static_assert(sizeof(wchar_t) == sizeof(T) &&
                  kAwaited == ~0U);  // wmemchr is libc's vector search for a word
    const auto* next = reinterpret_cast<const wchar_t*>(memory_.data());
    const auto* end = next + values().size();
    for (unsigned polls = 1, rounds_overdue = 0; rounds_overdue < kGraceRounds; ++polls) {
      next = std::wmemchr(next, static_cast<wchar_t>(kAwaited), end - next);
      // Makes the next search read memory again, and keeps reads of the values after the last one.
      std::atomic_thread_fence(std::memory_order_acquire);
      if (next == nullptr) return true;
      spin_pause();
      if (polls % 1024 == 0 && steady_ns() > deadline_ns) ++rounds_overdue;
    }
    return false;
  }

 private:
  // Polling goes on for some milliseconds past the deadline, since this thread may have stalled, not the GPU.
  static constexpr unsigned kGraceRounds = 256;

  PinnedArray<T> memory_;
};

}  // namespace aortc
