#include "telemetry/recording/tape.hpp"

#include <algorithm>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace aortc {
namespace {

// Uses non-temporal stores where it can, so that the copy does not evict the control matrix from the cache.
// `to` must be aligned to kRecordAlignment.
void copy_to_tape(std::span<const std::byte> from, std::byte* to) noexcept {
  size_t at = 0;
#ifdef __SSE2__
  constexpr size_t kFewestStreamedBytes = 4096;
  for (; from.size() >= kFewestStreamedBytes && at + kRecordAlignment <= from.size();
       at += kRecordAlignment) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[at])));
  }
#endif
  std::copy_n(from.data() + at, from.size() - at, to + at);
}

// A release fence that also orders the non-temporal stores of copy_to_tape().
void store_fence() noexcept {
#ifdef __SSE2__
  _mm_sfence();
#else
  std::atomic_thread_fence(std::memory_order_release);
#endif
}

void load_fence() noexcept {
#ifndef __SANITIZE_THREAD__  // ThreadSanitizer does not support fences
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
}

bool is_wanted(RecordKind kind, const Streams& streams) {
  return (kind != RecordKind::pixels || streams.pixels) && (kind != RecordKind::slopes || streams.slopes) &&
         (kind != RecordKind::modes || streams.modes) && (kind != RecordKind::commands || streams.commands);
}

}  // namespace

// Zeroing the memory here touches every page, so that the loop takes no page faults on it.
Tape::Tape(size_t bytes) : memory_(bytes / kRecordAlignment * kRecordAlignment) {}

void Tape::append(RecordHeader header, std::span<const std::byte> values) noexcept {
  header.bytes = values.size();
  const uint64_t record_end = written_ + header.whole_bytes();
  too_large_ = too_large_ || record_end - committed_.load(std::memory_order_relaxed) > capacity() / 2;
  if (too_large_) return;
  // Claims run a little ahead, so that most records need no fence.
  if (record_end > claimed_.load(std::memory_order_relaxed)) {
    claimed_.store(record_end + capacity() / 256, std::memory_order_relaxed);
    store_fence();
  }
  put(std::as_bytes(std::span(&header, 1)));
  put(values);
  written_ = record_end;
}

void Tape::put(std::span<const std::byte> bytes) noexcept {
  const size_t offset = written_ % capacity();
  const size_t before_end = std::min(bytes.size(), capacity() - offset);
  copy_to_tape(bytes.first(before_end), &memory_[offset]);
  copy_to_tape(bytes.subspan(before_end), memory_.data());
  written_ += bytes.size();
}

bool Tape::commit() noexcept {
  if (too_large_) {
    discard();
    return false;
  }
  store_fence();
  committed_.store(written_, std::memory_order_release);
  return true;
}

void Tape::discard() noexcept {
  store_fence();
  written_ = committed_.load(std::memory_order_relaxed);
  too_large_ = false;
}

std::optional<Cause> Tape::take_fault() noexcept {
  const Cause cause = fault_.exchange(Cause::start);
  return cause != Cause::start ? std::optional(cause) : std::nullopt;
}

std::optional<uint64_t> Tape::read(uint64_t from, uint64_t to, const Streams& streams,
                                   std::vector<std::byte>& into) const {
  const uint64_t last = end();
  const size_t before = into.size();
  uint64_t position = from;
  bool sound = from <= last;
  for (bool in_group = false; sound && position < last && (in_group || position < to);) {
    RecordHeader header;
    get(position, std::as_writable_bytes(std::span(&header, 1)));
    sound = intact_from(position) && header.bytes < capacity() && header.whole_bytes() <= last - position;
    if (sound && is_wanted(header.kind, streams)) {
      into.resize(into.size() + header.whole_bytes());
      get(position, std::span(into).last(header.whole_bytes()));
      sound = intact_from(position);
    }
    position += header.whole_bytes();
    in_group = !header.ends_group();
  }
  if (sound) return position;
  into.resize(before);
  return std::nullopt;
}

void Tape::get(uint64_t position, std::span<std::byte> into) const noexcept {
  const size_t offset = position % capacity();
  const size_t before_end = std::min(into.size(), capacity() - offset);
  std::copy_n(&memory_[offset], before_end, into.data());
  std::copy_n(memory_.data(), into.size() - before_end, into.data() + before_end);
}

bool Tape::intact_from(uint64_t position) const noexcept {
  load_fence();
  return claimed_.load(std::memory_order_relaxed) - position <= capacity();
}

}  // namespace aortc
