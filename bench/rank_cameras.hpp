// Gives each rank of a timed loop its own Grabbers, all on one schedule.
#pragma once

#include "bench/memory_ports.hpp"
#include "daemon/loop/loop.hpp"
#include "daemon/ranks/job.hpp"

namespace aortc::bench {

// Rank 0's side. It must outlive the loop.
class RemoteGrabbers {
 public:
  // `wakes` is as for a Grabber.
  RemoteGrabbers(ranks::Group& group, const Parameters& parameters, const Schedule& schedule,
                 const std::function<FrameSequence(size_t sensor)>& reel_for, bool wakes);

  // Takes out the sources that other ranks have.
  void join(LoopPorts& ports) const;
  // Starts the schedule on every rank, a little later than it would start in one process.
  void start(Schedule& schedule);

 private:
  ranks::Group& group_;
  RemoteCameras cameras_;
};

// The other ranks' side.
class RankGrabbers final : public WorkerCameras {
 public:
  std::vector<std::unique_ptr<Source>> open(const ranks::Order& order) override;
  nlohmann::json obey(const ranks::Order& order, ranks::World& world) override;

 private:
  std::optional<Schedule> schedule_;
  std::vector<Array> frames_;
  int64_t seen_ns_ = 0;
};

}  // namespace aortc::bench
