// Takes or averages a number of frames from a running loop, with a progress bar.
#pragma once

#include <functional>

#include "client/sample_stream.hpp"

namespace aortc::calibration {

// Whether the sensor's frames come at a pace of their own.
bool is_async(const Settings& settings, const std::string& sensor);

// Calls `use` once for each frame. Throws InputError if `frames` is out of range.
void take_frames(const LiveLoop& loop, const std::vector<std::string>& topics, int64_t frames,
                 const std::function<void(const Sample&)>& use);

// The mean and the standard deviation of each value on one topic.
struct Moments {
  Array mean, deviation;
};

Moments average_frames(const LiveLoop& loop, const std::string& topic, int64_t frames);

}  // namespace aortc::calibration
