#include "daemon/recorder/dump.hpp"

#include <spdlog/fmt/chrono.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/state_folder.hpp"
#include "daemon/recorder/dump_quota.hpp"
#include "telemetry/recording/dump_writer.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

// Returns the copies of the tape that make up the dump, oldest first.
std::vector<TapeCopy> copies_for_dump(Recorder& recorder, const DumpPlace& place, TapeCopy onset) {
  constexpr size_t kStretchesAfterOnset = 2;  // the newest may have begun after the fault
  std::vector<TapeCopy> copies;
  if (!onset.stretches.empty()) {
    TapeCopy last = copy_tape_end(recorder, place.quota_bytes / 2, kStretchesAfterOnset);
    if (last.begin >= onset.end) {
      copies.push_back(std::move(onset));
      copies.push_back(std::move(last));
      return copies;
    }
    onset = {};  // it is still on the tape
  }
  copies.push_back(copy_tape_end(recorder, place.quota_bytes));
  return copies;
}

// Returns the generations that a snapshot or a step in these copies refers to.
std::set<uint64_t> generations_in(std::span<const TapeCopy> copies) {
  std::set<uint64_t> numbers;
  for (const TapeCopy& copy : copies) {
    for (std::span<const std::byte> rest : copy.stretches) {
      while (!rest.empty()) {
        const TapeRecord record = next_record(rest);
        if (record.header.kind == RecordKind::snapshot) numbers.insert(record.as<Snapshot>().generation);
        if (record.header.kind == RecordKind::step && record.as<Step>().adopts())
          numbers.insert(record.as<Step>().generation);
      }
    }
  }
  return numbers;
}

// Short stretches are written together, since every parameter change begins a new one.
std::deque<TapeChunk> take_newest_part(std::deque<TapeChunk>& stretches, size_t fewest_bytes) {
  std::deque<TapeChunk> part;
  for (size_t bytes = 0; bytes < fewest_bytes && !stretches.empty(); stretches.pop_back()) {
    bytes += stretches.back().size();
    part.push_front(std::move(stretches.back()));
  }
  return part;
}

// Returns false if it was told to stop before the end.
bool write_newest_first(std::span<TapeCopy> copies, size_t tape_bytes, DumpWriter& writer,
                        const std::stop_token& stop) {
  constexpr size_t kMostPartsPerTape = 32;
  for (size_t at = copies.size(); at-- > 0;) {
    bool gap_follows = at + 1 < copies.size() && copies[at + 1].begin > copies[at].end;
    while (!copies[at].stretches.empty()) {
      if (stop.stop_requested() && writer.manifest().frames() > 0) return false;
      writer.prepend(take_newest_part(copies[at].stretches, tape_bytes / kMostPartsPerTape),
                     std::exchange(gap_follows, false) ? "overrun" : "");
    }
  }
  return true;
}

}  // namespace

DumpPlace::DumpPlace(const Settings& settings)
    : prefix(settings.text("name")),
      quota_bytes(static_cast<uint64_t>(settings.integer("recorder.quota_mb")) << 20) {
  folder = service_state_folder().value_or(settings.file().parent_path()) / "dumps";
  if (settings.has("recorder.dir")) folder = settings.text("recorder.dir");
  folder = absolute(folder);
  // Loops without names would remove each other's dumps.
  if (!settings.has("name") && settings.file().has_stem()) prefix = settings.file().stem();
}

void DumpPlace::warn_if_unusable() const {
  std::error_code ignored;
  fs::path nearest = folder;
  while (nearest.has_relative_path() && !exists(nearest, ignored)) nearest = nearest.parent_path();
  if (is_directory(nearest, ignored) && access(nearest.c_str(), W_OK | X_OK) == 0) return;
  spdlog::warn("recorder.dir: dumps will fail, since {} is no folder that can be written to",
               printable(nearest.string()));
}

TapeCopy salvage_onset(Recorder& recorder, const DumpPlace& place) {
  try {
    return copy_tape_end(recorder, place.quota_bytes / 2);
  } catch (const std::exception&) {
    return {};  // the dump may still fit without it, and says why if not
  }
}

Dump write_dump(Recorder& recorder, const DumpPlace& place, const std::string& reason, TapeCopy onset,
                const std::stop_token& stop) {
  const int64_t now_ns = utc_ns();
  std::vector<TapeCopy> copies = copies_for_dump(recorder, place, std::move(onset));
  uint64_t disk_bytes = 0;
  size_t stretches = 0;
  decltype(TapeCopy::generations) generations;
  for (TapeCopy& copy : copies) {
    disk_bytes += copy.disk_bytes;
    stretches += copy.stretches.size();
    generations.merge(copy.generations);
  }
  for (const uint64_t number : generations_in(copies)) generations.try_emplace(number, recorder.find(number));
  Manifest manifest = recorder.blank_manifest();
  manifest.reason = reason;
  create_directories(place.folder);
  make_room_for_dump(place, disk_bytes);

  const fs::path folder =
      place.folder / fmt::format("{}-{:%Y%m%dT%H%M%S}.{:06}Z", place.prefix, fmt::gmtime(now_ns / kSecondNs),
                                 now_ns % kSecondNs / 1000);
  DumpWriter writer(folder, std::move(manifest), std::move(generations), stretches);
  bool whole = false;
  try {
    whole = write_newest_first(copies, recorder.tape().capacity(), writer, stop);
  } catch (const std::exception&) {
    writer.finish("write_failed");
    throw;
  }
  writer.finish(whole ? "complete" : DumpWriter::kCutShort);
  return {folder, writer.manifest().frames(), whole};
}

}  // namespace aortc
