// A lock-free SPSC queue of bytes, for records of any size. It never waits, and allocates only in allocate().
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <initializer_list>
#include <span>
#include <vector>

namespace aortc {

class ByteRing {
 public:
  using Bytes = std::span<const std::byte>;

  // The reader calls this before it lets the writer write.
  void allocate(size_t bytes) { memory_.resize(bytes); }
  bool allocated() const noexcept { return !memory_.empty(); }

  // Pushes all of the pieces, or none if they do not fit.
  [[nodiscard]] bool try_push(std::initializer_list<Bytes> pieces) noexcept {
    size_t end = pushed_.load(std::memory_order_relaxed);
    size_t bytes = 0;
    for (const Bytes piece : pieces) bytes += piece.size();
    // Acquires the reader's release, so that nothing is overwritten while it is being read.
    if (end + bytes - popped_.load(std::memory_order_acquire) > memory_.size()) return false;
    for (const Bytes piece : pieces) {
      const size_t before_end = std::min(piece.size(), memory_.size() - end % memory_.size());
      std::memcpy(&memory_[end % memory_.size()], piece.data(), before_end);
      std::memcpy(memory_.data(), piece.data() + before_end, piece.size() - before_end);
      end += piece.size();
    }
    pushed_.store(end, std::memory_order_release);
    return true;
  }

  size_t waiting_bytes() const noexcept {
    return pushed_.load(std::memory_order_acquire) - popped_.load(std::memory_order_relaxed);
  }

  // At least into.size() bytes must be waiting.
  void pop(std::span<std::byte> into) noexcept {
    const size_t first = popped_.load(std::memory_order_relaxed);
    const size_t before_end = std::min(into.size(), memory_.size() - first % memory_.size());
    std::memcpy(into.data(), &memory_[first % memory_.size()], before_end);
    std::memcpy(into.data() + before_end, memory_.data(), into.size() - before_end);
    popped_.store(first + into.size(), std::memory_order_release);
  }

 private:
  std::vector<std::byte> memory_;
  alignas(64) std::atomic<size_t> pushed_{0};
  alignas(64) std::atomic<size_t> popped_{0};
};

}  // namespace aortc
