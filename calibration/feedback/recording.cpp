#include "calibration/feedback/recording.hpp"

#include <cmath>

#include "calibration/feedback/closed_stream.hpp"
#include "cli/progress.hpp"

namespace aortc::calibration::feedback {
namespace {

void append_slot(Recording& recording, Recording::Slot slot, const Sample& sample) {
  recording.slots.push_back(slot);
  const auto products = sample.arrays[0].values;
  const auto applied = sample.arrays[1].values;
  recording.products.insert(recording.products.end(), products.begin(), products.end());
  recording.applied.insert(recording.applied.end(), applied.begin(), applied.end());
}

// Fills the slots of the frames missed between two samples, and returns the kind of slot for the later
// sample.
Recording::Slot bridge(Recording& recording, const Sample& before, const Sample& after) {
  constexpr uint64_t kLongestBridge = 4;
  if (after.header.frame <= before.header.frame) return Recording::Slot::resumed;
  const uint64_t missed = after.header.frame - before.header.frame - 1;
  recording.missed_frames += missed;
  if (missed > kLongestBridge) return Recording::Slot::resumed;
  const bool loop_ran = after.header.sequence > before.header.sequence + 1;
  for (uint64_t frame = 1; frame <= missed; ++frame) {
    append_slot(recording, loop_ran ? Recording::Slot::lost : Recording::Slot::skipped, before);
    if (!loop_ran) continue;
    const auto applied = std::span(recording.applied).last(recording.modes);
    const float share = static_cast<float>(frame) / static_cast<float>(missed + 1);
    for (size_t mode = 0; mode < applied.size(); ++mode)
      applied[mode] = std::lerp(applied[mode], after.arrays[1].values[mode], share);
  }
  return Recording::Slot::measured;
}

}  // namespace

Recording record_modes(const LiveLoop& loop, size_t modes, size_t frames) {
  Recording recording;
  recording.modes = modes;
  recording.products.reserve((frames + frames / 8) * modes);
  recording.applied.reserve(recording.products.capacity());
  const auto generation = loop.status().at("generation").get<uint64_t>();
  SampleStream stream(loop, {"modes", "modes.applied"});
  Progress progress("modes", frames);
  Sample before;
  for (size_t used = 0, received = 0; used < frames; check_yield(used, ++received, frames)) {
    Sample sample = next_closed(stream, generation);
    if (sample.header.generation != generation || sample.arrays[0].values.size() != modes)
      throw std::runtime_error("the loop's settings changed during the measurement");
    const Recording::Slot slot = received == 0 ? Recording::Slot::resumed : bridge(recording, before, sample);
    append_slot(recording, slot, sample);
    before = std::move(sample);
    if (slot != Recording::Slot::measured) continue;
    ++used;
    progress.advance();
  }
  require_closed(loop);
  return recording;
}

}  // namespace aortc::calibration::feedback
