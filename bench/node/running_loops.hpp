// Finds the loops that are running on this machine, so that a measurement does not disturb one by accident.
#pragma once

#include <string>

#include "bench/node/node.hpp"

namespace aortc {

// Returns the process id of each running loop.
std::vector<std::string> running_loops(const Node& node);

// Guards work that would make a running loop miss frames. It sees only the loops that /proc shows to this
// user.
class RunningLoopGuard {
 public:
  // `work` names the activity in messages, such as "tuning".
  RunningLoopGuard(std::string work, bool force) : work_(std::move(work)), force_(force) {}

  // Throws if a loop runs, or with `force` warns once. Ask before every run, since a daemon may start
  // meanwhile.
  void check();

 private:
  const std::string work_;
  const bool force_;
  bool warned_ = false;
};

}  // namespace aortc
