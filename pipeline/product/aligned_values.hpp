// Memory for the product's matrices and vectors, which begins on a cache line, or on a huge page if it is
// large.
#pragma once

#include <sys/mman.h>
#include <cstdint>

#include <new>
#include <vector>

#include "pipeline/common/cache_lines.hpp"

namespace aortc {

// Huge pages save page walks. They also spread a matrix evenly over the sets of a core's second cache.
template <class Value>
struct AlignedAllocator {
  using value_type = Value;
  static constexpr size_t kHugePageBytes = 2 << 20;

  AlignedAllocator() = default;
  template <class Other>
  AlignedAllocator(const AlignedAllocator<Other>& /*other*/) noexcept {}
  bool operator==(const AlignedAllocator&) const = default;

  // A large block is mapped afresh, since the heap's pages may be small already, and stay after it is freed.
  Value* allocate(size_t count) {
    if (is_small(count)) return static_cast<Value*>(operator new(count * sizeof(Value), kLine));
    const size_t bytes = mapped_bytes(count);
    void* mapped =
        mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();
    const size_t before = (0 - reinterpret_cast<uintptr_t>(mapped)) % kHugePageBytes;
    std::byte* start = static_cast<std::byte*>(mapped) + before;
    if (before > 0) munmap(mapped, before);
    munmap(start + bytes, kHugePageBytes - before);
    madvise(start, bytes, MADV_HUGEPAGE);  // If this fails, small pages will do.
    return reinterpret_cast<Value*>(start);
  }

  void deallocate(Value* values, size_t count) noexcept {
    if (is_small(count)) return operator delete(values, kLine);
    munmap(values, mapped_bytes(count));
  }

 private:
  static constexpr std::align_val_t kLine{kLineBytes};

  static bool is_small(size_t count) noexcept { return count * sizeof(Value) < kHugePageBytes; }
  static size_t mapped_bytes(size_t count) noexcept {
    return (count * sizeof(Value) + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  }
};

template <class Value>
using AlignedValues = std::vector<Value, AlignedAllocator<Value>>;

}  // namespace aortc
