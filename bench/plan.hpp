#pragma once

#include <string>
#include <vector>

#include "bench/trial.hpp"

namespace aortc::bench {

inline constexpr int64_t kDefaultFrames = 5000;
inline constexpr int64_t kDefaultFramesPerInput = 1000;

// As typed. Each of the first eleven holds names, or lists of them with commas between.
struct Arguments {
  std::vector<std::string> shapes, engines, launches, residencies, precisions, laws, transports, slices;
  std::vector<std::string> aggressors, methods, boxes;
  std::vector<std::string> assignments;
  std::string frames, rate_hz, record_in;
  bool swap = false;
  bool floor = false;
  bool inputs = false;
  bool force = false;
  bool json = false;
};

// One trial for each combination, those of a shape together. Throws before anything has been measured.
std::vector<Trial> plan_trials(const Arguments& arguments);

}  // namespace aortc::bench
