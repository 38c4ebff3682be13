#pragma once

#include <functional>

#include "calibration/response/poke_headroom.hpp"

namespace aortc::calibration::response {

struct PushPullPlan {
  int64_t wait_frames = 1;  // from a command's arrival at its pose to the first slopes that count
  int64_t frames = 4;       // averaged in each pose
  int64_t repeats = 1;
};

// Made on demand, since a large set would fill the memory.
struct Patterns {
  std::string kind;  // as in "mode 3"
  Eigen::Index count = 0;
  std::function<Shape(Eigen::Index)> poke;  // all 0 for one that is not to be played
};

// Half the difference between push and pull, for each pattern at its full size.
struct Responses {
  Rows slopes;                // (patterns, slopes)
  Rows commands;              // (patterns, actuators): what the mirrors were really sent
  Eigen::VectorXd variances;  // of each row's noise, summed over its slopes; 0 if a pose is one frame
  Eigen::Index reduced = 0;   // patterns that the limits let through only in part
};

// Plays the patterns in batches, and again where frames were lost. Throws InputError before anything moves
// if one does not fit.
Responses push_and_pull(PokeDriver& driver, const PokeHeadroom& room, const Patterns& patterns,
                        const PushPullPlan& plan);

}  // namespace aortc::calibration::response
