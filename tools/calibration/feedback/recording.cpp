#include "tools/calibration/feedback/recording.hpp"

#include <cmath>

#include "tools/calibration/feedback/closed_stream.hpp"

namespace aortc::calibration::feedback {
namespace {

using Slot = Recording::Slot;

void append_slot(Recording& recording, Slot slot, const Sample& sample) {
  recording.slots.push_back(slot);
  const auto products = sample.arrays[0].values;
  const auto applied = sample.arrays[1].values;
  recording.products.insert(recording.products.end(), products.begin(), products.end());
  recording.applied.insert(recording.applied.end(), applied.begin(), applied.end());
}

// Fills the frames between two samples, and returns what the later one is.
Slot bridge(Recording& recording, const Sample& before, const Sample& after) {
  constexpr uint64_t kLongestBridge = 4;
  if (after.header.frame <= before.header.frame) return Slot::resumed;
  const uint64_t missed = after.header.frame - before.header.frame - 1;
  recording.missed_frames += missed;
  if (missed > kLongestBridge) return Slot::resumed;
  const bool loop_ran = after.header.sequence > before.header.sequence + 1;
  for (uint64_t frame = 1; frame <= missed; ++frame) {
    append_slot(recording, loop_ran ? Slot::lost : Slot::skipped, before);
    if (!loop_ran) continue;
    const auto applied = std::span(recording.applied).last(recording.modes);
    const float share = static_cast<float>(frame) / static_cast<float>(missed + 1);
    for (size_t mode = 0; mode < applied.size(); ++mode)
      applied[mode] = std::lerp(applied[mode], after.arrays[1].values[mode], share);
  }
  return Slot::measured;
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
    const Slot slot = received == 0 ? Slot::resumed : bridge(recording, before, sample);
    append_slot(recording, slot, sample);
    before = std::move(sample);
    if (slot != Slot::measured) continue;
    ++used;
    progress.advance();
  }
  require_closed(loop);
  return recording;
}

}  // namespace aortc::calibration::feedback
