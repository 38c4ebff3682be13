// A lock-free SPSC queue of fixed capacity. Pushing and popping never wait or allocate, so the loop thread
// can use it.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <vector>

namespace aortc {

template <class T, size_t kCapacity>
class Ring {
  static_assert(std::is_trivially_copyable_v<T> && std::has_single_bit(kCapacity));

 public:
  [[nodiscard]] bool try_push(const T& item) noexcept {
    const size_t pushed = pushed_.load(std::memory_order_relaxed);
    // Acquires the consumer's release, so that a slot is not overwritten while it is being read.
    if (pushed - popped_.load(std::memory_order_acquire) == kCapacity) return false;
    slots_[pushed % kCapacity] = item;
    pushed_.store(pushed + 1, std::memory_order_release);  // publishes the slot
    return true;
  }

  [[nodiscard]] std::optional<T> try_pop() noexcept {
    const size_t popped = popped_.load(std::memory_order_relaxed);
    if (popped == pushed_.load(std::memory_order_acquire)) return std::nullopt;
    const T item = slots_[popped % kCapacity];
    popped_.store(popped + 1, std::memory_order_release);
    return item;
  }

 private:
  std::vector<T> slots_ = std::vector<T>(kCapacity);
  alignas(64) std::atomic<size_t> pushed_{0};
  alignas(64) std::atomic<size_t> popped_{0};
};

}  // namespace aortc
