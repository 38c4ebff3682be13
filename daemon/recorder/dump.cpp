#include "daemon/recorder/dump.hpp"

#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "config/clock.hpp"
#include "config/error.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

// The tape's end, safe from the loop.
struct Salvage {
  std::deque<std::vector<std::byte>> stretches;  // each from a snapshot to the next
  std::map<uint64_t, std::shared_ptr<const Generation>> generations;
  uint64_t disk_bytes = 0;
};

// At most, since a stretch may become a segment.
uint64_t bytes_on_disk(const Snapshot& snapshot, std::span<const std::byte> stretch) {
  constexpr uint64_t kBytesPerImage = 5760;  // its header and its padding
  constexpr uint64_t kBytesPerStep = 160;
  const auto sensors = std::ranges::count_if(snapshot.shapes.pixels, &RowShapes::Image::bytes);
  uint64_t bytes = (10 + static_cast<uint64_t>(sensors)) * kBytesPerImage;
  while (!stretch.empty()) {
    const TapeRecord record = next_record(stretch);
    if (record.header.kind == RecordKind::state_values) bytes += kBytesPerImage + record.values.size();
    if (record.header.kind != RecordKind::step) continue;
    const bool is_frame = record.as<Step>().kind == StepKind::frame;
    bytes += kBytesPerStep + (is_frame ? snapshot.shapes.bytes() : snapshot.shapes.actuators * sizeof(float));
  }
  return bytes;
}

// From the newest stretch back, since the loop is overwriting the oldest.
Salvage salvage(Recorder& recorder, uint64_t quota_bytes) {
  const Tape& tape = recorder.tape();
  Salvage kept;
  uint64_t from = tape.newest_snapshot();
  uint64_t to = tape.end();
  uint64_t later_bytes = 0;  // of all but the oldest generation's arrays
  while (from < to) {
    std::vector<std::byte> stretch;
    stretch.reserve(std::min<uint64_t>(to - from, tape.capacity()));
    if (!tape.read(from, to, {}, stretch)) break;
    std::span<const std::byte> rest = stretch;
    const auto snapshot = next_record(rest).as<Snapshot>();
    auto generation = recorder.find(snapshot.generation);
    if (!generation) break;
    later_bytes += bytes_on_disk(snapshot, stretch);
    if (const auto next = kept.generations.begin();
        next != kept.generations.end() && next->second != generation)
      later_bytes += own_array_bytes(next->second->settings, &generation->settings);
    const uint64_t bytes = later_bytes + own_array_bytes(generation->settings);
    if (bytes > quota_bytes && kept.stretches.empty()) {
      throw std::runtime_error(fmt::format("recorder.quota_mb: found {}, expected at least {} for a dump",
                                           quota_bytes >> 20, (bytes >> 20) + 1));
    }
    if (bytes > quota_bytes) break;
    kept.disk_bytes = bytes;
    kept.generations[snapshot.generation] = std::move(generation);
    kept.stretches.push_front(std::move(stretch));
    to = std::exchange(from, snapshot.previous);
  }
  return kept;
}

// Only what is named like a dump of this loop, and says that it is one.
bool is_own_dump(const fs::directory_entry& entry, const std::string& name) {
  if (!entry.path().filename().string().starts_with(name + "-") || entry.is_symlink()) return false;
  try {
    const Manifest manifest = Manifest::read(entry.path());
    return manifest.name == name && manifest.reason != "record";
  } catch (const InputError&) {
    return false;
  }
}

void make_room(const DumpPlace& place, const std::string& name, uint64_t wanted_bytes) {
  std::map<fs::path, uint64_t> dumps;  // their names sort by time
  uint64_t bytes = wanted_bytes;
  for (const auto& entry : fs::directory_iterator(place.folder)) {
    if (!is_own_dump(entry, name)) continue;
    uint64_t& own_bytes = dumps[entry.path()];
    for (const auto& file : fs::recursive_directory_iterator(entry.path()))
      own_bytes += file.is_regular_file() ? file.file_size() : 0;
    bytes += own_bytes;
  }
  for (auto dump = dumps.begin(); dump != dumps.end() && bytes > place.quota_bytes; ++dump) {
    fs::remove_all(dump->first);
    bytes -= dump->second;
  }
}

}  // namespace

DumpPlace::DumpPlace(const Settings& settings)
    : quota_bytes(static_cast<uint64_t>(settings.integer("recorder.quota_mb")) << 20) {
  const char* from_systemd = std::getenv("STATE_DIRECTORY");
  folder = (from_systemd != nullptr ? fs::path(from_systemd) : settings.file().parent_path()) / "dumps";
  if (settings.has("recorder.dir")) folder = settings.text("recorder.dir");
  folder = absolute(folder);
}

Dump write_dump(Recorder& recorder, const DumpPlace& place, const std::string& reason) {
  const int64_t now_ns = utc_ns();
  Salvage kept = salvage(recorder, place.quota_bytes);
  Manifest manifest = recorder.blank_manifest();
  manifest.reason = reason;
  create_directories(place.folder);
  make_room(place, manifest.name, kept.disk_bytes);

  const fs::path folder =
      place.folder / fmt::format("{}-{:%Y%m%dT%H%M%S}.{:06}Z", manifest.name, fmt::gmtime(now_ns / kSecondNs),
                                 now_ns % kSecondNs / 1000);
  RecordingWriter writer(folder, std::move(manifest), [&](uint64_t number) {
    return kept.generations.contains(number) ? kept.generations.at(number) : recorder.find(number);
  });
  try {
    for (; !kept.stretches.empty(); kept.stretches.pop_front()) writer.take(kept.stretches.front());
  } catch (const std::exception&) {
    writer.finish("write_failed", "write_failed");
    throw;
  }
  writer.finish("complete");
  return {folder, writer.manifest().frames()};
}

}  // namespace aortc
