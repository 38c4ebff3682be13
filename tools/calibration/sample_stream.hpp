#pragma once

#include <vector>

#include "tools/calibration/live_loop.hpp"

namespace aortc::calibration {

// One frame's arrays, in the order of the topics.
struct Sample {
  MessageHeader header;       // the command's: frame, generation, sequence and state
  std::vector<Array> arrays;  // of shape (n,), or (height, width) for pixels
};

// Every frame's arrays on some topics of telemetry, such as "slopes", "slopes.wfs", "pixels.wfs",
// "commands.dm" or "modes". A frame of which any was lost is left out, so watch `frame` for gaps.
class SampleStream {
 public:
  SampleStream(const LiveLoop& loop, const std::vector<std::string>& topics);

  // The next of this generation or a later one. Throws if none comes within the time-out.
  Sample next(uint64_t first_generation = 0);

 private:
  std::optional<Sample> take_message();

  const double timeout_s_;
  Connection connection_;
  std::vector<std::string> topics_;
  Sample partial_;
};

// The mean and the standard deviation of each value on one topic.
struct Moments {
  Array mean, deviation;
};

// Shows a progress bar. Throws InputError for a count of frames that makes no sense.
Moments average_frames(const LiveLoop& loop, const std::string& topic, int64_t frames,
                       uint64_t first_generation = 0);

}  // namespace aortc::calibration
