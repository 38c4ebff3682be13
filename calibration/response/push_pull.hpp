// Measures the slopes' response to a set of patterns by pushing and pulling each one.
#pragma once

#include <functional>

#include "calibration/response/poke_headroom.hpp"

namespace aortc::calibration::response {

struct PushPullPlan {
  int64_t wait_frames = 1;  // from a command reaching its final value to the first slopes used
  int64_t frames = 4;       // averaged in each push and each pull
  int64_t repeats = 1;
};

// The patterns are generated on demand, since a large set would fill the memory.
struct Patterns {
  std::string kind;  // as in "mode 3"
  Eigen::Index count = 0;
  std::function<Shape(Eigen::Index)> poke;  // all 0 for one that is not to be played
};

// Half the difference between push and pull, for each pattern at its full size.
struct Responses {
  Rows slopes;                // (patterns, slopes)
  Rows commands;              // (patterns, actuators): what the mirrors were really sent
  Eigen::VectorXd variances;  // of each row's noise, summed over its slopes; 0 if only one frame is averaged
  Eigen::Index reduced = 0;   // patterns that the limits let through only in part
};

// Plays the patterns in batches, and repeats those that lost frames. Throws InputError before anything moves
// if a pattern does not fit the limits.
Responses push_and_pull(PokeDriver& driver, const PokeHeadroom& headroom, const Patterns& patterns,
                        const PushPullPlan& plan);

}  // namespace aortc::calibration::response
