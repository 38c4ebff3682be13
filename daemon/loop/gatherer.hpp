// Matches the frames of all sensors into sets for the engine, on the loop thread: see "Several sensors" in
// docs/operating.md.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "daemon/loop/frame_pairing.hpp"

namespace aortc {

// Each sensor's newest frame waits in the engine's buffer until it is used or replaced.
class Gatherer {
 public:
  // `sets_wait` says that a complete set may have to wait, as for the parts of other ranks.
  Gatherer(std::vector<std::unique_ptr<Source>> sources, LoopReport& report, bool sets_wait = false);

  const std::vector<std::unique_ptr<Source>>& sources() const noexcept { return sources_; }
  bool exhausted() const noexcept { return sources_[0]->exhausted(); }
  // Whether the first sensor has sent a frame.
  bool started() const noexcept { return cameras_[0].pace.last_seen_ns.has_value(); }
  // Whether the loop may sleep: the last poll emptied every source and found no work, and no bytes are due.
  bool idle() const noexcept;
  // Whether a frame has begun to come in slices.
  bool mid_frame() const noexcept;

  // Returns the first sensor's frame once its set is complete, with the seen_ns of the last frame to arrive.
  // It is returned again until it is settled or replaced. Without an engine, the pixels are dropped.
  std::optional<Arrival> poll(const Parameters& parameters, FrameInput engine) noexcept;
  // A sleep that a frame would have ended counts as reading.
  void note_slept(int64_t duration_ns) noexcept { read_until_ns_ += duration_ns; }
  // Tells the waiting set from any other by its counters.
  uint64_t signature() const noexcept;
  // The first sensor's waiting frame, with which a part of another rank must pair.
  CounterPairing::Side pacer() noexcept { return {*cameras_[0].waiting, cameras_[0].pace}; }
  // For the set that poll() returned, fresh() is true if no async sensor has stopped, and lit() if every
  // sensor has light. Call lit() only after the engine has finished.
  bool fresh() const noexcept { return fresh_; }
  bool lit(const Parameters& parameters, const EngineBuffers& buffers) noexcept;
  // Call it once the engine has read the set. Returns false, and drops the set, if the camera overwrote a
  // frame that was read in place.
  bool confirm(const Parameters& parameters) noexcept;
  // Checks again after the caller has copied a lent frame. False means that only this copy is torn.
  bool still_whole(const Arrival& arrival) noexcept { return cameras_[0].intake.still_whole(arrival); }
  // Counts the set's frames as processed or as skipped, and releases them.
  void settle(bool processed) noexcept;

  // Rejects the frames that have begun, if their last slice came before this time.
  void abandon_before(int64_t time_ns) noexcept;
  // Drops all waiting and partial frames. Call it when the engine's buffers go away.
  void forget() noexcept;

 private:
  struct Camera {
    Intake intake;
    std::optional<Arrival> waiting;
    FramePace pace;
    CounterPairing pairing;
    bool in_buffer = false;
    bool announced = false;  // the engine has been told of the waiting frame
    bool lit = true;
  };

  bool drained() const noexcept;
  bool take_frame(size_t sensor, const Parameters& parameters, FrameInput engine) noexcept;
  std::optional<Arrival> complete_set(const Parameters& parameters, FrameInput engine) noexcept;
  bool announce_one(const Parameters& parameters, FrameInput engine) noexcept;
  void drop_waiting(size_t sensor) noexcept;
  bool pairs_by_counter(size_t sensor, const Parameters& parameters) const noexcept;
  bool pairs(size_t sensor, const Parameters& parameters) noexcept;
  bool enters(size_t sensor, const SyncParameters& sync, int64_t now_ns) noexcept;

  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<Camera> cameras_;
  LoopReport& report_;
  const bool sets_wait_;
  int64_t read_until_ns_ = 0;  // kept only if sets wait
  bool fresh_ = true;
  bool busy_ = false;
};

}  // namespace aortc
