#pragma once

#include <functional>
#include <vector>

#include "tools/calibration/live_loop.hpp"

namespace aortc::calibration {

// One frame's arrays, in the order of the topics.
struct Sample {
  MessageHeader header;       // the command's: frame, generation, sequence and state
  std::vector<Array> arrays;  // of shape (n,), or (height, width) for pixels

  // Throws if the loop was in another.
  void require_state(LoopState state) const;
};

// Every frame's arrays on some topics of telemetry, such as "slopes", "slopes.wfs", "pixels.wfs",
// "commands.dm" or "modes". A frame of which any was lost is left out, so watch `frame` for gaps.
class SampleStream {
 public:
  SampleStream(const LiveLoop& loop, const std::vector<std::string>& topics);

  // The next of this generation or a later one. Throws if none comes within the time-out, or if the daemon
  // restarts.
  Sample next(uint64_t first_generation = 0);

 private:
  std::optional<Sample> take_message();

  const double timeout_s_;
  const uint32_t run_;
  Connection connection_;
  std::vector<std::string> topics_;
  Sample partial_;
};

// Calls `use` for so many frames, with a progress bar. Throws InputError for a count that makes no sense.
void take_frames(const LiveLoop& loop, const std::vector<std::string>& topics, int64_t frames,
                 const std::function<void(const Sample&)>& use);

// The mean and the standard deviation of each value on one topic.
struct Moments {
  Array mean, deviation;
};

Moments average_frames(const LiveLoop& loop, const std::string& topic, int64_t frames);

}  // namespace aortc::calibration
