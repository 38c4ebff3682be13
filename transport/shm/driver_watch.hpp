// Finds the reader of a sink's stream that counts as its driver, and tells when that reader is ready for the
// next write. A stream holds only one, so a write that comes too soon would make the mirror skip a step.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "transport/shm/read_receipt.hpp"
#include "transport/shm/shm_transport.hpp"

namespace aortc::shm {

class DriverWatch {
 public:
  explicit DriverWatch(ShmOptions options) : options_(std::move(options)) {}

  // These two run on the StreamWatch's thread. It gives a new stream to begin() before the loop can borrow
  // it.
  void begin(const Stream& stream, bool unnamed);
  void look(const Stream& stream);

  // For the loop thread: takes up what the last look found. True if the driver has left or been replaced.
  bool follow() noexcept;
  bool awaits_successor() const noexcept { return followed_.pid == kNobody; }
  // Whether the driver has taken the last post. It is also true while no driver is known.
  bool is_ready(const Stream& stream) const noexcept;
  // Null while no driver is known.
  ReadReceipt* receipt() noexcept { return receipt_ ? &*receipt_ : nullptr; }
  // A reader that comes while the loop corrects is an onlooker, since the mirror evidently has a driver.
  void note_write(bool corrects) noexcept;

 private:
  struct alignas(8) Driver {
    int32_t pid = 0;  // 0 until there is one, and kNobody once it has left
    uint16_t semaphore = 0;
    uint16_t departures = 0;

    bool operator==(const Driver&) const = default;
  };

  // The process that has claimed one semaphore.
  struct Reader {
    int32_t pid = kNobody;
    bool settled = false;  // it is or was the driver, or is an onlooker for good
    bool tried = false;    // the writes have paused for it once
  };

  bool becomes_driver(Reader& reader, const SemaphoreState& semaphore, const Driver& driver);
  void check_candidate(Driver& driver, const Stream& stream);
  void notice_departure(Driver& driver, const Stream& stream);
  void warn_if_stalled(const Driver& driver, const Stream& stream);

  const ShmOptions options_;
  std::vector<Reader> readers_;
  int candidate_looks_ = 0;  // the looks left for a candidate to show that it takes its posts
  uint64_t writes_ = 0;      // at the last look
  int stalled_looks_ = 0;
  std::atomic<Driver> found_;  // no other data depends on it, so a relaxed load will do
  std::atomic<bool> correcting_ = false;

  Driver followed_;
  std::optional<ReadReceipt> receipt_;
};

}  // namespace aortc::shm
