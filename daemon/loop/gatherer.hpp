#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "daemon/loop/intake.hpp"

namespace aortc {

// Turns the frames of all sensors into sets for the engine: see "Several sensors" in docs/operating.md. Of
// each sensor the newest frame waits in the engine's buffer, until it is used or replaced.
class Gatherer {
 public:
  Gatherer(std::vector<std::unique_ptr<Source>> sources, LoopReport& report);

  const std::vector<std::unique_ptr<Source>>& sources() const noexcept { return sources_; }
  bool exhausted() const noexcept { return sources_[0]->exhausted(); }
  // Whether the first sensor has sent a frame.
  bool started() const noexcept { return cameras_[0].last_seen_ns.has_value(); }
  // Whether the last poll emptied every source, and found no work.
  bool idle() const noexcept { return !busy_ && drained(); }
  // Whether a frame has begun to come in slices.
  bool mid_frame() const noexcept;

  // The first sensor's frame, once its partners are there too, as seen when the last of them was. The set
  // must be settled before the next poll. Without an engine, the pixels are dropped.
  std::optional<Arrival> poll(const Parameters& parameters, Engine* engine) noexcept;
  // Of that set: whether no async sensor has stopped; once the engine has finished, whether all have light.
  bool fresh() const noexcept { return fresh_; }
  bool lit(const Parameters& parameters, const EngineBuffers& buffers) noexcept;
  // Once the engine has read it. False if its frame was lent and proves torn; the set is then gone.
  bool confirm(const Parameters& parameters) noexcept;
  // The same question later, for whoever has copied a lent frame. False spoils only that copy.
  bool still_whole(const Arrival& arrival) noexcept { return cameras_[0].intake.still_whole(arrival); }
  // Counts its frames as processed, or as skipped.
  void settle(bool processed) noexcept;

  // Rejects the frames that have begun, if their last slice came before this time.
  void abandon_before(int64_t time_ns) noexcept;
  // The engine's buffers are gone, and what was in them.
  void forget() noexcept;

 private:
  struct Camera {
    Intake intake;
    std::optional<Arrival> waiting;
    std::optional<int64_t> last_seen_ns;
    int64_t interval_ns = 0;  // between its last two frames
    bool in_buffer = false;
    bool announced = false;  // the waiting frame, to the engine
    bool lit = true;
    uint64_t last_counter = 0;
    unsigned unpaired = 0;        // frames in a row
    uint64_t counter_offset = 0;  // from the first sensor's, modulo 2^64
  };

  bool drained() const noexcept;
  bool take_frame(size_t sensor, const Parameters& parameters, Engine* engine) noexcept;
  std::optional<Arrival> complete_set(const Parameters& parameters, Engine* engine) noexcept;
  bool announce_one(const Parameters& parameters, Engine* engine) noexcept;
  void drop_waiting(size_t sensor) noexcept;
  bool pairs(size_t sensor, const Parameters& parameters) noexcept;
  bool enters(size_t sensor, const SyncParameters& sync, int64_t now_ns) noexcept;

  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<Camera> cameras_;
  LoopReport& report_;
  bool fresh_ = true;
  bool busy_ = false;
};

}  // namespace aortc
