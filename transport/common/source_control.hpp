// SourceControl, the interface to a camera that the daemon itself sets up. The loop thread never calls it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "config/settings.hpp"

namespace aortc {

class SourceControl {
 public:
  struct Notice {
    bool is_problem;
    std::string_view cause;  // a literal
    std::string message;
  };
  using Announce = std::function<void(Notice)>;

  virtual ~SourceControl() = default;

  // Call it once the loop runs. `announce` is called on any thread, until the source is destroyed.
  virtual void start(Announce announce) = 0;
  // Gives the camera the settings that the loop is about to be offered. Throws InputError if it refuses them,
  // and then leaves it as it was.
  virtual void try_settings(const Settings& settings) = 0;
  // Brings the camera to the settings that the loop runs on, without waiting for it.
  virtual void follow_settings(const Settings& settings) = 0;
};

}  // namespace aortc
