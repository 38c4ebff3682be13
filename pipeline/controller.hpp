#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "pipeline/parameters.hpp"

namespace aortc {

// The control law, and the only owner of its history. It works after each command has left, so that all
// an engine adds is `- gain * (matrix @ slopes)`.
class Controller {
 public:
  explicit Controller(size_t actuators) : state_(actuators) {}

  // The correction to apply while the loop is not integrating.
  std::span<const float> held() const noexcept { return state_; }

  void prepare_carry(const Parameters& parameters, std::span<float> carry) const noexcept {
    for (size_t at = 0; at < carry.size(); ++at) carry[at] = parameters.retention[at] * state_[at];
  }

  // Continues from the correction that really reached the mirror, so that a limit cannot wind it up.
  void follow(std::span<const float> achieved) noexcept { copy_values(achieved, state_.data()); }
  void reset() noexcept { std::ranges::fill(state_, 0.0F); }

 private:
  std::vector<float> state_;
};

}  // namespace aortc
