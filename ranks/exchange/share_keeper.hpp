// Builds, stages and drops the other ranks' shares of an engine, by orders. It is not for the loop thread.
#pragma once

#include "ranks/exchange/group.hpp"
#include "ranks/exchange/part_receiver.hpp"

namespace aortc::ranks {

// The settings of one rank's share, with its engine's place.
Settings settings_of_share(const Settings& whole, const RankPlan& plan, size_t rank, const World& world);

class ShareKeeper {
 public:
  // Throws if any rank cannot build its engine. None has one then.
  ShareKeeper(Group& group, const RankPlan& plan, const Parameters& parameters);

  // For each rank, "engine", "description", "reason" and "refusals"; null for rank 0.
  const std::vector<nlohmann::json>& engines() const { return engines_; }

  // Stages on the ranks whose share differs from that of `active`, and returns which those are.
  std::vector<bool> stage(const Parameters& active, const Parameters& next);
  // Ends a staging. Each rank first adopts the generation that rank 0 has for it.
  void retire(const std::vector<uint64_t>& generations);
  // Ends the ranks' frames and engines, and takes every message that is still on its way. `receivers` are
  // from rank 1.
  void drop(std::span<const std::unique_ptr<PartReceiver>> receivers);

 private:
  Group& group_;
  const RankPlan& plan_;
  std::vector<nlohmann::json> engines_;
  std::vector<bool> is_staged_;
};

}  // namespace aortc::ranks
