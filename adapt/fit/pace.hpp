// Decides how boldly to go on, from the residual that followed the last steps. A linear model cannot see a
// sensor saturate, so what it proposes is taken in small steps, and taken back if they do harm.
#pragma once

#include <cstddef>
#include <optional>

namespace aortc::adapt {

class Pace {
 public:
  enum class Verdict { advance, rest, retreat };
  // In rising order of how little the residual may grow afterwards.
  enum class Step { none, further, first };

  // `level` is a block's residual variance over this many modes. Up to `excused` of it is due to the steps.
  void judge(double level, size_t modes, double excused);
  // Says what was changed after the last verdict.
  void note(Step step) { step_ = step; }
  // The residual rose between two blocks, and the loop is back on the operator's law.
  void note_fallback();

  Verdict verdict() const { return verdict_; }
  // Whether the loop should rest on the operator's law.
  bool distrusts_model() const { return distrusts_model_; }

 private:
  void start_rest();

  Verdict verdict_ = Verdict::advance;
  Step step_ = Step::none;
  bool distrusts_model_ = false;
  std::optional<double> baseline_;
  size_t modes_ = 0;
  int resting_blocks_ = 0, next_rest_blocks_ = 1, calm_blocks_ = 0;
};

}  // namespace aortc::adapt
