// Asks for cache lines that another core holds ahead of their use, so that the transfers overlap.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace aortc {

inline constexpr size_t kLineBytes = 64;

// Fetches the start of a long range only, since the rest would push that out of the first cache again.
template <class Value>
void prefetch_to_read(std::span<Value> values) noexcept {
  constexpr size_t kMostBytes = 16 << 10;
  const auto bytes = std::as_bytes(values);
  for (size_t at = 0; at < std::min(bytes.size(), kMostBytes); at += kLineBytes)
    __builtin_prefetch(&bytes[at]);
}

// Takes the line away from the cores that have read it.
inline void prefetch_to_write(const float& value) noexcept {
#if defined(__x86_64__)
  // For the baseline instruction set the builtin gives only a read. A core that lacks this one ignores it.
  asm volatile("prefetchw %0" : : "m"(value));
#else
  __builtin_prefetch(&value, 1);
#endif
}

}  // namespace aortc
