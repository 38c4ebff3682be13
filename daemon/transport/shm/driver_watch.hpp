// Finds the reader of a sink's stream that counts as its driver, and tells when that reader is ready for the
// next write. A stream holds only one, so a write that comes too soon would make the mirror skip a step.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "daemon/transport/shm/semaphores.hpp"
#include "daemon/transport/shm/shm_transport.hpp"

namespace aortc::shm {

class DriverWatch {
 public:
  explicit DriverWatch(ShmLink link) : link_(std::move(link)) {}

  // For the stream's thread. A new stream is given to begin() before the loop can borrow it.
  void begin(const Stream& stream, bool drafted);
  void look(const Stream& stream);

  // For the loop thread: takes up what the last look found. True if the driver has left or been replaced.
  bool follow() noexcept;
  bool awaits_successor() const noexcept { return followed_.pid == kNobody; }
  // Also true while no driver is known.
  bool is_ready(const Stream& stream) noexcept;
  // A reader that comes while the loop corrects is an onlooker, since the mirror evidently has a driver.
  void note_write(bool corrects) noexcept { correcting_.store(corrects, std::memory_order_relaxed); }

 private:
  struct alignas(8) Driver {
    int32_t pid = 0;  // 0 until there is one, and kNobody once it has left
    uint16_t semaphore = 0;
    uint16_t departures = 0;

    bool operator==(const Driver&) const = default;
  };

  // Whoever has claimed one semaphore.
  struct Reader {
    int32_t pid = kNobody;
    bool settled = false;  // it is or was the driver, or is an onlooker for good
    bool tried = false;    // the writes have paused for it once
  };

  bool becomes_driver(Reader& reader, const SemaphoreState& semaphore, const Driver& driver);
  void judge_trial(Driver& driver, const Stream& stream);
  void see_off(Driver& driver, const Stream& stream);
  void warn_if_stalled(const Driver& driver, const Stream& stream);

  const ShmLink link_;
  std::vector<Reader> readers_;
  int trial_looks_ = 0;  // that are left for the driver to show that it takes its posts
  uint64_t writes_ = 0;  // at the last look
  int stalled_looks_ = 0;
  std::atomic<Driver> found_;  // it publishes nothing but itself
  std::atomic<bool> correcting_ = false;

  Driver followed_;
  std::optional<int64_t> awake_since_ns_;  // of a driver that has taken its post and is not back asleep
  bool spins_ = false;                     // it stayed awake for so long that it is no longer waited for
};

}  // namespace aortc::shm
