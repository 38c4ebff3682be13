#include "daemon/recorder/recorder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/version.hpp"
#include "daemon/loop/tape_writer.hpp"

namespace aortc {
namespace {

// The previous parameters are kept this long whatever their size, so that `aortc record` has time to fetch
// them.
constexpr int64_t kLastParametersKeptNs = 5 * kSecondNs;

size_t memory_limit_bytes(const Settings& settings) {
  return static_cast<size_t>(settings.integer("recorder.memory_mb")) << 20;
}

size_t tape_bytes(const Settings& settings, const Parameters& parameters, bool keeps_pixels) {
  constexpr double kFewestBytes = 16 << 20;
  constexpr double kFewestFrames = 8;
  constexpr double kRoomForSnapshots = 1.125;
  constexpr size_t kHeaderBytes = 256;
  const size_t frame_bytes = row_shapes(parameters, keeps_pixels).bytes() + kHeaderBytes;
  const size_t limit = memory_limit_bytes(settings);
  if (frame_bytes > limit / 2) {
    spdlog::warn("recorder.memory_mb: found {}, too little to record frames of {} MB", limit >> 20,
                 frame_bytes >> 20);
  }
  const double rate_hz = settings.has("rate_hz") ? settings.number("rate_hz") : 0;
  const double frames = std::max(kFewestFrames, rate_hz * settings.number("recorder.seconds"));
  const double wanted = frames * static_cast<double>(frame_bytes) * kRoomForSnapshots;
  // Each snapshot holds a plug-in's whole state or an adapted law's history, which may dwarf a frame.
  const size_t modes = parameters.control.modal() ? parameters.control.outputs() : 0;
  const size_t history_bytes = 2 * kMaxAdaptedOrder * std::min(modes, kMaxAdaptedModes) * sizeof(float);
  const size_t law_bytes = kSnapshotsPerTape * (parameters.control.plugin.state_bytes + history_bytes);
  return std::min(
      static_cast<size_t>(std::clamp(wanted, kFewestBytes, static_cast<double>(limit))) + law_bytes, limit);
}

}  // namespace

size_t own_array_bytes(const Settings& settings, const Settings* before) {
  constexpr size_t kBytesPerKey = 256;
  constexpr size_t kBytesPerListedNumber = 32;  // as text
  constexpr size_t kBytesPerFile = 8192;
  size_t bytes = 0;
  for (const auto& [key, setting] : settings.given()) {
    bytes += kBytesPerKey;
    if (const auto* list = std::get_if<std::vector<double>>(&setting.value))
      bytes += kBytesPerListedNumber * list->size();
    const auto* array = std::get_if<Array>(&setting.value);
    if (array != nullptr && (before == nullptr || !shares_array(*before, key, *array)))
      bytes += kBytesPerFile + array->values.size_bytes();
  }
  return bytes;
}

Recorder::Recorder(const Settings& settings, const Parameters& parameters, uint32_t run, bool keeps_pixels)
    : tape_(tape_bytes(settings, parameters, keeps_pixels)),
      manifest_{.program = program_version(),
                .name = settings.text("name"),
                .run = run,
                .sensors = settings.names("sensors"),
                .mirrors = settings.names("mirrors"),
                .streams = {.pixels = keeps_pixels}},
      most_retired_bytes_(memory_limit_bytes(settings)) {}

void Recorder::add(uint64_t number, Generation generation) {
  const std::lock_guard lock(mutex_);
  if (!entries_.empty())
    entries_.back().bytes = own_array_bytes(entries_.back().generation->settings, &generation.settings);
  entries_.push_back({number, std::make_shared<const Generation>(std::move(generation))});
}

void Recorder::withdraw(uint64_t number) {
  const std::lock_guard lock(mutex_);
  if (!entries_.empty() && entries_.back().number == number) entries_.pop_back();
}

std::shared_ptr<const Generation> Recorder::find(uint64_t number) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, number, &Entry::number);
  return found != entries_.end() ? found->generation : nullptr;
}

void Recorder::forget_old(uint64_t in_use) {
  std::vector<std::shared_ptr<const Generation>> forgotten;  // freed outside the lock
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = steady_ns();
  size_t bytes = 0;
  for (Entry& entry : entries_) {
    if (entry.number >= in_use) break;
    bytes += entry.bytes;
    if (entry.retired_at_position) continue;
    entry.retired_at_position = tape_.end();
    entry.retired_ns = now_ns;
  }
  while (!entries_.empty()) {
    const Entry& oldest = entries_.front();
    if (!oldest.retired_at_position) break;
    const bool off_tape = tape_.end() - *oldest.retired_at_position > tape_.capacity();
    const bool spared = oldest.number + 1 == in_use && now_ns - oldest.retired_ns < kLastParametersKeptNs;
    if (!off_tape && (bytes <= most_retired_bytes_ || spared)) break;
    bytes -= oldest.bytes;
    forgotten.push_back(oldest.generation);
    entries_.pop_front();
  }
}

}  // namespace aortc
