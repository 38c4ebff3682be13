// An SPSC queue that carries the mirrors' shapes at the moment of a fault from the loop thread to the
// telemetry thread. The fault's event holds the shape's number, so the queue of events publishes the values
// too.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

namespace aortc {

class FaultShapes {
 public:
  // Call it once, before the loop runs.
  void allocate(size_t actuators) { values_.resize(kSlots * actuators); }

  // For the loop thread. `fill` is given room for the actuators of all mirrors. Returns the shape's number,
  // or 0 if there is no room.
  template <class Fill>
  uint64_t push(Fill fill) noexcept {
    // Acquires the release in take(), so that a slot is not overwritten while it is being read.
    if (pushed_ - taken_.load(std::memory_order_acquire) == kSlots) return 0;
    fill(slot(++pushed_));
    return pushed_;
  }

  // For the reader of the events. It also frees the slots of earlier shapes, whose events may have been lost.
  std::vector<float> take(uint64_t number) {
    if (number == 0) return {};
    std::vector<float> shape(slot(number).begin(), slot(number).end());
    taken_.store(number, std::memory_order_release);
    return shape;
  }

 private:
  static constexpr size_t kSlots = 4;

  std::span<float> slot(uint64_t number) noexcept {
    const size_t actuators = values_.size() / kSlots;
    return std::span(values_).subspan(number % kSlots * actuators, actuators);
  }

  std::vector<float> values_;
  uint64_t pushed_ = 0;
  std::atomic<uint64_t> taken_{0};
};

}  // namespace aortc
