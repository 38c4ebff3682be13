// Carries arrays from the loop thread to the telemetry thread through an SPSC byte ring. The telemetry thread
// selects the arrays that it wants with atomic flags.
#pragma once

#include <array>
#include <bitset>

#include "config/schema.hpp"
#include "formats/message.hpp"
#include "telemetry/byte_ring.hpp"

namespace aortc {

struct ArrayTaps {
  // The first four have a tap for each sensor or mirror.
  enum class Kind : uint32_t { pixels, sensor_slopes, flux, commands, slopes, modes, applied_modes };
  static constexpr size_t kTaps = 7 * kMaxListEntries;
  static constexpr uint32_t number_of(Kind kind, size_t entry = 0) {
    return static_cast<uint32_t>(static_cast<size_t>(kind) * kMaxListEntries + entry);
  }

  // Storing to these atomics also makes the ring's newly allocated memory visible to the loop thread.
  struct Tap {
    std::atomic<uint64_t> every{0};    // the frames whose sequence is a multiple of this; 0 for none
    std::atomic<bool> sampled{false};  // and the frame that follows sample_asked
  };

  // This precedes each message in the ring.
  struct Record {
    uint32_t tap;
    uint32_t is_sample;
    uint64_t every;  // the tap's `every` when the array was pushed
    size_t message_bytes;
  };

  // Whether the next frame's pixels may be asked for.
  bool wants_pixels(size_t sensor) const noexcept {
    const Tap& tap = taps[number_of(Kind::pixels, sensor)];
    return tap.every != 0 || (sample_asked && tap.sampled);
  }

  // False if the array was wanted, and there was no room for it. The header describes the values.
  [[nodiscard]] bool offer(uint32_t number, const MessageHeader& header, ByteRing::Bytes values,
                           bool sampling) noexcept {
    const uint64_t every = taps[number].every;
    const bool is_sample = sampling && taps[number].sampled;
    if (values.empty() || (!is_sample && (every == 0 || header.sequence % every != 0))) return true;
    const Record record{number, is_sample ? 1U : 0U, every, sizeof header + values.size()};
    return ring.try_push(
        {std::as_bytes(std::span(&record, 1)), std::as_bytes(std::span(&header, 1)), values});
  }

  std::array<Tap, kTaps> taps;
  std::atomic<bool> any_periodic{false};
  std::atomic<bool> sample_asked{false};  // the loop clears it
  // Sensors that were absent from the last sample, and so are sampled later. Only the loop thread uses it.
  std::bitset<kMaxListEntries> sensors_owed;
  ByteRing ring;
};

}  // namespace aortc
