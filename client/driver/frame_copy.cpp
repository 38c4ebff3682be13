#include "client/driver/frame_copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace aortc::driver {
namespace {

#ifdef __x86_64__
// Only whole cache lines bypass the caches, since a partial one would cost a read of memory.
void copy_past_caches(const std::byte* from, std::byte* to, size_t bytes) noexcept {
  constexpr size_t kLineBytes = 64;
  const size_t head_bytes = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % kLineBytes);
  const size_t lines_end = bytes - (bytes - head_bytes) % kLineBytes;
  std::memcpy(to, from, head_bytes);
  for (size_t at = head_bytes; at < lines_end; at += kLineBytes) {
    const auto* source = reinterpret_cast<const __m128i*>(from + at);
    auto* line = reinterpret_cast<__m128i*>(to + at);
#pragma GCC unroll 4
    for (size_t part = 0; part < kLineBytes / sizeof(__m128i); ++part)
      _mm_stream_si128(line + part, _mm_loadu_si128(source + part));
  }
  std::memcpy(to + lines_end, from + lines_end, bytes - lines_end);
  _mm_sfence();  // or the stream's counter could overtake these stores
}
#else
void copy_past_caches(const std::byte* from, std::byte* to, size_t bytes) noexcept {
  std::memcpy(to, from, bytes);
}
#endif

}  // namespace

void copy_into_stream(std::span<const std::byte> pixels, std::byte* place, size_t frame_bytes) noexcept {
  if (pixels.data() == place) return;
  if (frame_bytes >= kNonTemporalFrameBytes) return copy_past_caches(pixels.data(), place, pixels.size());
  std::memcpy(place, pixels.data(), pixels.size());
}

}  // namespace aortc::driver
