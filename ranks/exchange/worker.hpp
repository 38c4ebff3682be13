// The life of any rank but 0: it obeys rank 0's orders on one thread, and runs its frames on another.
#pragma once

#include "ranks/exchange/orders.hpp"
#include "ranks/exchange/part_sender.hpp"

namespace aortc::ranks {

// What a worker's frames come from and are computed on. All but place_thread() and run_frames() are called on
// the thread of the orders.
class WorkerHost {
 public:
  virtual ~WorkerHost() = default;

  // Adds the engine's "engine", "description" and "reason" to the reply.
  virtual std::unique_ptr<Engine> make_engine(const Settings& settings, const Parameters& parameters,
                                              nlohmann::json& reply) = 0;
  // Called first on the thread of the frames, while the other waits. Returns what the system refused.
  virtual std::vector<std::string> place_thread() { return {}; }
  // Runs until `stops`.
  virtual void run_frames(PartSender& sender, const std::atomic<bool>& stops) noexcept = 0;
  // Throws to refuse a change.
  virtual void try_settings(const Settings& /*settings*/) {}
  virtual void follow_settings(const Settings& /*settings*/) {}
  // Called often while no order comes. The engine may be null.
  virtual void tend(Engine* /*engine*/) {}
  // For any order that does not concern the engine. Returns the reply.
  virtual nlohmann::json obey(const Order& order) = 0;
};

// Returns when rank 0 says so.
void serve_rank_zero(World& world, WorkerHost& host);

}  // namespace aortc::ranks
