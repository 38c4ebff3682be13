// Follows the driver of a sink's stream as it comes and goes, and tells when it is ready for the next write.
// A stream holds only one, so a write that comes too soon would make the mirror skip a step.
#pragma once

#include <atomic>
#include <optional>

#include "transport/shm/driver_choice.hpp"
#include "transport/shm/read_receipt.hpp"

namespace aortc::shm {

class DriverWatch {
 public:
  explicit DriverWatch(ShmOptions options) : options_(std::move(options)), choice_(options_) {}

  // These two run on the StreamWatch's thread. It gives a new stream to begin() before the loop can borrow
  // it.
  void begin(const Stream& stream);
  void look(const Stream& stream);

  // For the loop thread: takes up what the last look found. True if the driver has left or been replaced.
  bool follow() noexcept;
  bool awaits_driver() const noexcept { return options_.wait_for_driver && !receipt_; }
  // Whether the driver has taken the last post, or need not be waited for.
  bool is_ready(const Stream& stream) const noexcept;
  // Null while no driver is known.
  ReadReceipt* receipt() noexcept { return receipt_ ? &*receipt_ : nullptr; }

 private:
  struct alignas(8) Driver {
    int32_t pid = kNobody;
    uint16_t semaphore = 0;
    uint16_t departures = 0;

    bool operator==(const Driver&) const = default;
  };

  void notice_departure(Driver& driver, const Stream& stream);
  void warn_if_stalled(const Driver& driver, const Stream& stream);

  const ShmOptions options_;
  DriverChoice choice_;
  uint64_t writes_ = 0;  // at the last look
  int stalled_looks_ = 0;
  std::atomic<Driver> found_;  // no other data depends on it, so a relaxed load will do

  Driver followed_;
  std::optional<ReadReceipt> receipt_;
};

}  // namespace aortc::shm
