// A seqlock ring of the loop's recent records. The loop thread overwrites it without waiting; a reader on any
// thread copies, and then checks that the bytes were not overwritten meanwhile.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "telemetry/recording/manifest.hpp"
#include "telemetry/recording/records.hpp"

namespace aortc {

// A copy of the records from one snapshot to the next.
using TapeChunk = std::vector<std::byte>;

// A position counts all the bytes ever written, so it does not wrap with the ring.
class Tape {
 public:
  explicit Tape(size_t bytes);
  size_t capacity() const noexcept { return memory_.size(); }

  // Only the loop thread calls these. Readers do not see records until they are committed.
  void append(RecordHeader header, std::span<const std::byte> values) noexcept;
  // False if the group was too large, and so discarded.
  bool commit() noexcept;
  void discard() noexcept;
  void mark_snapshot(uint64_t position) noexcept {
    newest_snapshot_.store(position, std::memory_order_release);
  }
  bool take_snapshot_request() noexcept {
    return snapshot_wanted_.load(std::memory_order_relaxed) && snapshot_wanted_.exchange(false);
  }
  void mark_fault(Cause cause) noexcept { fault_.store(cause); }
  void mark_onset(uint64_t position) noexcept { onset_.store(position); }

  // Any thread may call these.
  uint64_t end() const noexcept { return committed_.load(std::memory_order_acquire); }
  uint64_t newest_snapshot() const noexcept { return newest_snapshot_.load(std::memory_order_acquire); }
  void request_snapshot() noexcept { snapshot_wanted_.store(true); }
  // The position at which the loop went into hold by itself, kept through any fault that follows; else 0.
  uint64_t onset() const noexcept { return onset_.load(); }
  bool has_fault() const noexcept { return fault_.load() != Cause::start; }
  // Returns the pending fault and clears it, so that each is reported once.
  std::optional<Cause> take_fault() noexcept;
  // Appends whole groups from `from`, until it is at `to` or beyond, and leaves out the arrays of other
  // streams. Returns where it got to, or nothing if that part is overwritten or no record begins there.
  std::optional<uint64_t> read(uint64_t from, uint64_t to, const Streams& streams,
                               std::vector<std::byte>& into) const;

 private:
  void put(std::span<const std::byte> bytes) noexcept;
  void get(uint64_t position, std::span<std::byte> into) const noexcept;
  bool intact_from(uint64_t position) const noexcept;

  std::vector<std::byte> memory_;
  uint64_t written_ = 0;
  bool too_large_ = false;
  std::atomic<uint64_t> claimed_ = 0;  // the loop may have written up to here
  std::atomic<uint64_t> committed_ = 0, newest_snapshot_ = 0, onset_ = 0;
  std::atomic<bool> snapshot_wanted_ = false;
  std::atomic<Cause> fault_ = Cause::start;  // Cause::start means no fault
};

}  // namespace aortc
