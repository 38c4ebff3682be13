// Rank 0's own engine, which has its block of the matrix, and the matrices that follow the sum of the parts.
#pragma once

#include <array>

#include "pipeline/engine/engine.hpp"
#include "pipeline/product/parted_product.hpp"
#include "ranks/plan/rank_plan.hpp"
#include "ranks/world/world.hpp"

namespace aortc::ranks {

using MakeEngine = std::function<std::unique_ptr<Engine>(const Parameters& share)>;

// In the order in which a frame uses them: the basis, and the loop's side matrices.
enum class Later { basis, first_side, second_side };
inline constexpr size_t kLaterCount = 3;

// The methods follow the rules of the Engine's with the same names.
class OwnShare {
 public:
  OwnShare(const RankPlan& plan, const World& world, const Parameters& whole, const MakeEngine& make);

  Engine& engine() const noexcept { return *engine_; }
  void stage(const Parameters& active, const Parameters& next);
  void adopt() noexcept;
  void retire() noexcept;
  // After the engine's collect(). Empty if it did not answer.
  std::span<const float> product(Later later, std::span<const float> vector, int64_t deadline_ns) noexcept;

 private:
  std::unique_ptr<Parameters> parameters_for(const Parameters& whole, Array block) const;
  Array block_of(const Parameters& whole) const;

  const RankPlan& plan_;
  const World& world_;
  // An engine has room for two side matrices. The loop thread multiplies by any other itself.
  std::array<std::optional<Side>, kLaterCount> sides_;
  WorkerPool loop_thread_{1, {}, false};
  std::array<std::optional<PartedProduct>, kLaterCount> on_host_;
  std::unique_ptr<Parameters> active_, spare_;  // the loop thread only swaps them
  bool is_staged_ = false;
  std::unique_ptr<Engine> engine_;
};

}  // namespace aortc::ranks
