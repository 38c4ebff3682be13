// Prefetches a range of memory into the CPU cache.
#pragma once

#include <cstddef>

namespace aortc {

inline void prefetch_bytes(const void* first, size_t bytes) noexcept {
  constexpr size_t kLineBytes = 64;
  for (size_t at = 0; at < bytes; at += kLineBytes) __builtin_prefetch(static_cast<const char*>(first) + at);
}

}  // namespace aortc
