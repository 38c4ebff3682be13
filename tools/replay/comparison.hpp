// Compares what a replay computed with what was recorded. See "Replay" in docs/recording.md.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "pipeline/parameters/parameters.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc::replay {

enum class Stage { slopes, modes, commands };

class Comparison {
 public:
  // `exact` says whether this segment must match bit for bit.
  void enter_segment(const std::string& folder, bool exact);
  void compare(Stage stage, const Step& step, const Parameters& parameters, std::span<const float> recorded,
               std::span<const float> replayed);

  bool bit_for_bit() const { return !differs_; }
  const std::optional<std::string>& first_mismatch() const { return first_mismatch_; }
  // A line for each stage that was compared.
  std::string differences_text() const;

 private:
  struct Extremes {
    uint64_t rows = 0, rows_differing = 0;
    double largest_value = 0, largest_difference = 0;
  };

  double tolerance(Stage stage, const Parameters& parameters) const;

  std::string folder_;
  bool exact_ = true;
  bool differs_ = false;
  std::array<Extremes, 3> stages_;
  std::optional<std::string> first_mismatch_;
};

}  // namespace aortc::replay
