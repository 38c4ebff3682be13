#pragma once

#include <string>

#include "bench/node/node.hpp"

namespace aortc {

// The id of the process of each.
std::vector<std::string> running_loops(const Node& node);

// For work that would make a running loop miss frames. It sees the loops that /proc shows to this user.
class Courtesy {
 public:
  // `work` reads like "tuning".
  Courtesy(std::string work, bool force) : work_(std::move(work)), force_(force) {}

  // Throws if a loop runs, or with `force` warns once. Ask before every run, since a daemon may start
  // meanwhile.
  void check();

 private:
  const std::string work_;
  const bool force_;
  bool warned_ = false;
};

}  // namespace aortc
