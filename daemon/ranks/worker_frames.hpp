// The thread of the frames on any rank but 0: it gathers its cameras' frames, and sends rank 0 its part of
// each. It never allocates, locks or logs, apart from what MPI and libzmq do.
#pragma once

#include "daemon/loop/gatherer.hpp"
#include "daemon/loop/idle_wait.hpp"
#include "ranks/exchange/part_sender.hpp"

namespace aortc {

// What the rank's other thread wants said in the heartbeats.
struct WorkerNews {
  std::atomic<bool> asks_to_stop{false};
  std::atomic<bool> has_failed{false};  // its release publishes the text
  decltype(ranks::Heartbeat::failure) failure{};
  Ring<CameraNotice, 16> camera_notices;
};

class WorkerFrames {
 public:
  struct Options {
    bool spin = false, wakes_ahead = false;
    int64_t engine_timeout_ns = 0;
  };

  WorkerFrames(std::vector<std::unique_ptr<Source>> sources, const Options& options, WorkerNews& news);

  const std::vector<std::unique_ptr<Source>>& sources() const noexcept { return gatherer_.sources(); }
  // Runs for the life of one engine.
  void run(ranks::PartSender& sender, const std::atomic<bool>& stops) noexcept;

 private:
  bool take_turn(ranks::PartSender& sender) noexcept;
  void send_heartbeat(ranks::PartSender& sender) noexcept;
  void sleep(const ranks::PartSender& sender) noexcept;

  const Options options_;
  WorkerNews& news_;
  const std::unique_ptr<LoopReport> report_ = std::make_unique<LoopReport>();
  Gatherer gatherer_;
  IdleWait idle_wait_;

  // The set of the last part stays in the engine's buffers, in case rank 0 wants it with other parameters.
  std::optional<Arrival> sent_;
  bool has_unsent_set_ = false, has_lost_engine_ = false;
  int64_t last_work_ns_ = 0;
};

}  // namespace aortc
