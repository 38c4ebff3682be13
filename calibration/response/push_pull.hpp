// Measures the slopes' response to a set of patterns by pushing and pulling each one.
#pragma once

#include <functional>

#include "calibration/response/poke_headroom.hpp"

namespace aortc::calibration::response {

struct PushPullPlan {
  int64_t wait_frames = 1;  // from a command reaching its final value to the first slopes used
  int64_t frames = 4;       // averaged in each push and each pull
  int64_t repeats = 2;      // the fewest; two cancel a drift, and show the noise that is slower than a pose
  double seconds = 60;      // after which no more repeats begin
  double most_noise = 0.1;  // that is accepted then, as a fraction of the response
  int64_t given_wait_frames = 0;  // the user's, which has yet to be checked; 0 if the wait was measured
};

// The patterns are generated on demand, since a large set would fill the memory.
struct Patterns {
  std::string kind;  // as in "mode 3"
  Eigen::Index count = 0;
  std::function<Shape(Eigen::Index)> poke;  // all 0 for one that is not to be played

  std::string name(Eigen::Index at) const { return kind + " " + std::to_string(at); }
};

// Half the difference between push and pull, for each pattern at its full size.
struct Responses {
  Rows slopes;                 // (patterns, slopes)
  Rows commands;               // (patterns, actuators): what the mirrors were really sent
  Eigen::VectorXd variances;   // of each row's noise, summed over its slopes
  bool has_variances = false;  // a single frame of each pose gives none, and they are then 0
  Eigen::Index reduced = 0;    // patterns that the limits let through only in part
  int64_t repeats = 0;
};

// Plays the patterns in batches, and repeats those that lost frames. Throws InputError before anything moves
// if a pattern does not fit the limits. After the plan's repeats it adds two at a time until `is_enough`.
Responses push_and_pull(PokeDriver& driver, const PokeHeadroom& headroom, const Patterns& patterns,
                        const PushPullPlan& plan, const std::function<bool(const Responses&)>& is_enough);

}  // namespace aortc::calibration::response
