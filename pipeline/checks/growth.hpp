// The check behind safety.max_growth, which warns of a loop that diverges.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// Notices a loop whose residual, or whose stroke in use, has grown several times over and stays there. Time
// is counted in frames, so a simulator's verdict does not depend on its speed.
class GrowthCheck {
 public:
  // Call it after each integrated frame.
  void follow(const Parameters& parameters, std::span<const float> slopes,
              std::span<const float> correction) noexcept;
  bool diverging() const noexcept { return residual_.has_grown() || stroke_.has_grown(); }
  void reset() noexcept { *this = {}; }

 private:
  // One rms value over windows of a quarter of a second.
  struct Level {
    void follow(double level, double most_growth, double least_usual) noexcept;
    bool has_grown() const noexcept;

    double sum_of_squares = 0;
    double usual = 0;
    int64_t usual_windows = 0, grown_windows = 0;
  };

  Level residual_, stroke_;
  std::optional<double> open_residual_;  // the rms slope of the first frame, which no correction has reached
  int64_t frames_ = 0;
};

}  // namespace aortc
