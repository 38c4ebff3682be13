// Hashes that are stored in files or name them. Unlike std::hash, they are the same in every release.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>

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
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      mix_word(word);
    }
    for (const std::byte last : bytes) mix_word(static_cast<uint64_t>(last));
  }

  uint64_t value() const noexcept { return state_; }

 private:
  void mix(uint64_t value) noexcept { state_ = (state_ ^ value) * 0x100000001b3; }
  // The shift lets a word's high bits reach the low ones, which a product alone never does.
  void mix_word(uint64_t word) noexcept {
    mix(word);
    state_ ^= state_ >> 29;
  }

  uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace aortc
