// The messages that pass between rank 0 and another rank while frames run. Every rank is the same program, so
// they are plain structs.
//
//   rank 0                         the other rank
//   Turn, and any feedback    ->   may now send one part
//                             <-   PartHead and the products, which the command waits for
//                             <-   details: slopes, fluxes and any pixels, which it does not
//                             <-   a Heartbeat now and then
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "base/limits.hpp"
#include "telemetry/event.hpp"

namespace aortc::ranks {

inline constexpr int64_t kHeartbeatNs = 20 * kMillisecondNs;

// What a part was computed with, besides its frames. Only a part of rank 0's present epoch is used.
struct Epoch {
  uint64_t generation = 0;  // counts this rank's adoptions
  uint64_t feedback = 0;    // counts the changes of its feedback
  bool operator==(const Epoch&) const = default;
};

// Parts are numbered from 1.
struct Turn {
  Epoch epoch;
  uint64_t parts_allowed = 0;
  uint64_t last_part_used = 0;
  uint32_t pixels_wanted = 0;  // a bit for each of the rank's sensors
};

// Which frames a part is of.
struct PartStamp {
  uint64_t frame = 0;                // the counter of the rank's first sensor
  uint64_t signature = 0;            // of the counters of all its sensors
  int64_t time_ns = 0;               // the camera's, or 0
  int64_t seen_ns = 0, sent_ns = 0;  // on the rank's own steady clock, until rank 0 has converted them
  bool read_late = false;            // as for Arrival
  bool counts_alone = false;         // as for Source
};

struct PartHead {
  Epoch epoch;
  PartStamp stamp;
  uint32_t pixels_sent = 0;
  std::array<uint32_t, kMaxListEntries> lit_boxes{};
};

struct SensorCounts {
  uint64_t finished = 0;  // processed or skipped
  uint64_t lost = 0, restarts = 0;
  std::array<uint64_t, kRejections> rejected{};
};

struct Heartbeat {
  int64_t sent_ns = 0;
  bool asks_to_stop = false, has_event = false;
  std::array<char, 256> failure{};  // empty while its engine works
  std::array<SensorCounts, kMaxListEntries> sensors{};
  Event event;
  CameraNotice notice;  // without a message if there is none
};

// A head, followed by floats.
template <class Head>
class HeadedValues {
 public:
  explicit HeadedValues(size_t count) : words_(kHeadWords + count) {}

  Head head() const noexcept {
    Head head;
    std::memcpy(static_cast<void*>(&head), words_.data(), sizeof head);
    return head;
  }
  void set_head(const Head& head) noexcept { std::memcpy(words_.data(), &head, sizeof head); }
  std::span<float> values() noexcept { return std::span(words_).subspan(kHeadWords); }
  std::span<const float> values() const noexcept { return std::span(words_).subspan(kHeadWords); }
  std::span<std::byte> bytes() noexcept { return std::as_writable_bytes(std::span(words_)); }

 private:
  static constexpr size_t kHeadWords = (sizeof(Head) + sizeof(float) - 1) / sizeof(float);
  std::vector<float> words_;
};

// How many messages one side has sent, so that the other can take them all before it frees its buffers.
struct MessageCounts {
  uint64_t turns = 0, parts = 0, heartbeats = 0;
};

}  // namespace aortc::ranks
