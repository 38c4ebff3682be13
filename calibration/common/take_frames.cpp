#include "calibration/common/take_frames.hpp"

#include "calibration/common/running_moments.hpp"
#include "cli/flag_checks.hpp"
#include "cli/progress.hpp"

namespace aortc::calibration {

bool is_async(const Settings& settings, const std::string& sensor) {
  return settings.text("sensors." + sensor + ".sync") == "async";
}

void take_frames(const LiveLoop& loop, const std::vector<std::string>& topics, int64_t frames,
                 const std::function<void(const Sample&)>& use) {
  constexpr int64_t kMostFrames = 10'000'000;
  check_count("--frames", frames, 1, kMostFrames);
  SampleStream stream(loop, topics);
  Progress progress(topics.at(0), frames);
  for (int64_t taken = 0; taken < frames; ++taken, progress.advance()) use(stream.next());
}

Moments average_frames(const LiveLoop& loop, const std::string& topic, int64_t frames) {
  std::vector<size_t> shape;
  std::vector<RunningMoments> moments;
  take_frames(loop, {topic}, frames, [&](const Sample& sample) {
    const Array& array = sample.arrays[0];
    if (shape.empty()) shape = array.shape;
    if (array.shape != shape)
      throw std::runtime_error("the shape of " + topic + " changed during the measurement");
    moments.resize(array.values.size());
    for (size_t at = 0; at < moments.size(); ++at) moments[at].add(array.values[at]);
  });
  const auto array_of_each = [&](float (RunningMoments::*figure)() const) {
    std::vector<float> values(moments.size());
    std::ranges::transform(moments, values.begin(), figure);
    return Array::from(shape, std::move(values));
  };
  return {array_of_each(&RunningMoments::mean), array_of_each(&RunningMoments::deviation)};
}

}  // namespace aortc::calibration
