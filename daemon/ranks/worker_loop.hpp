// Runs any rank but 0: it opens its cameras and builds its engines as rank 0 orders.
#pragma once

#include "ranks/exchange/orders.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc {

// Made-up cameras, for a command that times the loop.
class WorkerCameras {
 public:
  // The sources last until the next call.
  virtual std::vector<std::unique_ptr<Source>> open(const ranks::Order& order) = 0;
  // For any order that the command has added. Returns the reply.
  virtual nlohmann::json obey(const ranks::Order& order, ranks::World& world) = 0;

 protected:
  ~WorkerCameras() = default;
};

// Returns when rank 0 dismisses it. SIGTERM, SIGINT and SIGUSR1 must be blocked; they ask rank 0 to stop the
// loop.
void run_worker(ranks::World& world, WorkerCameras* cameras);

}  // namespace aortc
