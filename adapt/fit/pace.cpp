#include "adapt/fit/pace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace aortc::adapt {

void Pace::judge(double level, size_t modes, double excused) {
  constexpr double kMostGrowth[] = {2, 1.4, 1.25};  // by Step
  constexpr double kGrowthBeyondSteps = 1.6;
  constexpr double kBaselineFollows = 0.3;
  constexpr int kForgivingBlocks = 16;
  constexpr size_t kModesPerNewOne = 20;
  if (const size_t before = std::exchange(modes_, modes); modes > before + before / kModesPerNewOne)
    baseline_.reset();
  if (baseline_ && level > kMostGrowth[static_cast<size_t>(step_)] * *baseline_ + excused) {
    // A sensor that has begun to saturate hides the rise from the watch, and one step back would not save it.
    distrusts_model_ = step_ == Step::first || level > kGrowthBeyondSteps * *baseline_ + excused;
    verdict_ = Verdict::retreat;
    return start_rest();
  }
  // A series of steps is judged against its best block, or the residual could creep up with each.
  const double before = baseline_.value_or(level);
  baseline_ = step_ == Step::none ? std::lerp(before, level, kBaselineFollows) : std::min(before, level);
  if (++calm_blocks_ >= kForgivingBlocks + next_rest_blocks_) next_rest_blocks_ = 1;
  verdict_ = resting_blocks_ > 0 ? Verdict::rest : Verdict::advance;
  if (resting_blocks_ == 0) distrusts_model_ = false;
  resting_blocks_ = std::max(resting_blocks_ - 1, 0);
}

void Pace::note_fallback() {
  // Once may be a cloud. Twice running, straight after leaving the operator's law, it is the model.
  distrusts_model_ = step_ == Step::first && next_rest_blocks_ > 1;
  start_rest();
}

void Pace::start_rest() {
  constexpr int kLongestRestBlocks = 32;
  resting_blocks_ = next_rest_blocks_;
  if (step_ != Step::none) next_rest_blocks_ = std::min(2 * next_rest_blocks_, kLongestRestBlocks);
  calm_blocks_ = 0;
  baseline_.reset();
  step_ = Step::none;
}

}  // namespace aortc::adapt
