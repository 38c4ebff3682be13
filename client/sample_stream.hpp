// Subscribes to a daemon's array telemetry, and gathers the arrays of each frame into one Sample.
#pragma once

#include <vector>

#include "client/live_loop.hpp"

namespace aortc {

// One frame's arrays, in the order of the topics.
struct Sample {
  MessageHeader header;       // the command's: frame, generation, sequence and state
  std::vector<Array> arrays;  // of shape (n,), or (height, width) for pixels

  // Throws if the loop was in another state at this frame.
  void require_state(LoopState state) const;
};

// Every frame's arrays on some topics of telemetry, such as "slopes", "slopes.wfs", "pixels.wfs",
// "commands.dm" or "modes". A frame of which any was lost is left out, so watch `frame` for gaps.
class SampleStream {
 public:
  SampleStream(const LiveLoop& loop, const std::vector<std::string>& topics, uint32_t every_frames = 1);

  // Returns the next sample of this generation or a later one. Throws if none comes within the timeout, or if
  // the daemon restarts.
  Sample next(uint64_t first_generation = 0);
  // Waits no longer than this for the next sample. Throws if the daemon restarts.
  std::optional<Sample> poll(int64_t longest_ns);

 private:
  std::optional<Sample> take_message();

  const double timeout_s_;
  const uint32_t run_;
  Connection connection_;
  std::vector<std::string> topics_;
  Sample partial_;
};

}  // namespace aortc
