// Turns the command line of `aortc bench` into the list of trials to run.
#pragma once

#include <string>
#include <vector>

#include "bench/trial.hpp"

namespace aortc::bench {

inline constexpr int64_t kDefaultFrames = 5000;
inline constexpr int64_t kDefaultFramesPerInput = 1000;

// The options as they were typed. Each element of `shapes` to `boxes` is a name or a comma-separated list.
struct Arguments {
  std::vector<std::string> shapes, engines, launches, residencies, precisions, laws, transports, slices;
  std::vector<std::string> aggressors, methods, boxes;
  std::vector<std::string> assignments;
  std::string frames, rate_hz, record_in, rank_count;
  ranks::Group* ranks = nullptr;  // set on rank 0 of several
  bool swap = false;
  bool floor = false;
  bool inputs = false;
  bool force = false;
  bool json = false;
};

// Returns one trial for each combination of the options, grouped by shape. Bad options throw here, before
// anything is measured.
std::vector<Trial> plan_trials(const Arguments& arguments);

}  // namespace aortc::bench
