// Hashes that are stored in files or name them. Unlike std::hash, they are the same in every release.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

#include "base/disk_array.hpp"

namespace aortc {

// 64-bit FNV-1a.
class StableHash {
 public:
  StableHash& add_bytes(std::span<const std::byte> bytes) noexcept {
    for (const std::byte byte : bytes) mix(static_cast<uint64_t>(byte));
    return *this;
  }

  // Hashes the length and then 8 bytes at a time, which is faster for a large matrix. The result differs from
  // that of add_bytes().
  void add_words(std::span<const std::byte> bytes) noexcept {
    mix_word(bytes.size());
    mix_words(bytes);
  }
  // The same for an array's values.
  void add_values(const Array& array) {
    mix_word(array.values.size_bytes());
    for_each_piece(array, [&](size_t, std::span<const float> piece) { mix_words(std::as_bytes(piece)); });
  }

  uint64_t value() const noexcept { return state_; }

 private:
  void mix_words(std::span<const std::byte> bytes) noexcept {
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      mix_word(word);
    }
    for (const std::byte last : bytes) mix_word(static_cast<uint64_t>(last));
  }
  void mix(uint64_t value) noexcept { state_ = (state_ ^ value) * 0x100000001b3; }
  // The shift lets a word's high bits reach the low ones, which a product alone never does.
  void mix_word(uint64_t word) noexcept {
    mix(word);
    state_ ^= state_ >> 29;
  }

  uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace aortc
