#include "daemon/recorder/dump.hpp"

#include <fnmatch.h>
#include <spdlog/fmt/chrono.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "config/clock.hpp"
#include "config/error.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

// Only what is named like a dump of this loop, and says that it is one.
bool is_own_dump(const fs::directory_entry& entry, const std::string& prefix) {
  const std::string name = entry.path().filename();
  if (entry.is_symlink() || !name.starts_with(prefix) ||
      fnmatch("-????????T??????.??????Z", name.substr(prefix.size()).c_str(), 0) != 0) {
    return false;
  }
  try {
    return Manifest::read(entry.path()).reason != "record";
  } catch (const InputError&) {
    return false;
  }
}

void make_room(const DumpPlace& place, uint64_t wanted_bytes) {
  std::map<fs::path, uint64_t> dumps;  // their names sort by time
  uint64_t bytes = wanted_bytes;
  for (const auto& entry : fs::directory_iterator(place.folder)) {
    if (!is_own_dump(entry, place.prefix)) continue;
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

// In the order of the tape.
std::vector<Salvage> parts_of_dump(Recorder& recorder, const DumpPlace& place, Salvage onset) {
  constexpr size_t kStretchesAfterOnset = 2;  // the newest may have begun after the fault
  std::vector<Salvage> parts;
  if (!onset.stretches.empty()) {
    Salvage last = salvage(recorder, place.quota_bytes / 2, kStretchesAfterOnset);
    if (last.begin >= onset.end) {
      parts.push_back(std::move(onset));
      parts.push_back(std::move(last));
      return parts;
    }
    onset = {};  // it is still on the tape
  }
  parts.push_back(salvage(recorder, place.quota_bytes));
  return parts;
}

}  // namespace

DumpPlace::DumpPlace(const Settings& settings)
    : prefix(settings.text("name")),
      quota_bytes(static_cast<uint64_t>(settings.integer("recorder.quota_mb")) << 20) {
  const char* from_systemd = std::getenv("STATE_DIRECTORY");
  folder = (from_systemd != nullptr ? fs::path(from_systemd) : settings.file().parent_path()) / "dumps";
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

Salvage salvage_onset(Recorder& recorder, const DumpPlace& place) {
  try {
    return salvage(recorder, place.quota_bytes / 2);
  } catch (const std::exception&) {
    return {};  // the dump may still fit without it, and says why if not
  }
}

Dump write_dump(Recorder& recorder, const DumpPlace& place, const std::string& reason, Salvage onset) {
  const int64_t now_ns = utc_ns();
  std::vector<Salvage> parts = parts_of_dump(recorder, place, std::move(onset));
  uint64_t disk_bytes = 0;
  decltype(Salvage::generations) generations;
  for (Salvage& part : parts) {
    disk_bytes += part.disk_bytes;
    generations.merge(part.generations);
  }
  Manifest manifest = recorder.blank_manifest();
  manifest.reason = reason;
  create_directories(place.folder);
  make_room(place, disk_bytes);

  const fs::path folder =
      place.folder / fmt::format("{}-{:%Y%m%dT%H%M%S}.{:06}Z", place.prefix, fmt::gmtime(now_ns / kSecondNs),
                                 now_ns % kSecondNs / 1000);
  RecordingWriter writer(folder, std::move(manifest), [&](uint64_t number) {
    return generations.contains(number) ? generations.at(number) : recorder.find(number);
  });
  try {
    for (Salvage& part : parts) {
      if (part.begin > parts.front().end) writer.skip("overrun");
      for (; !part.stretches.empty(); part.stretches.pop_front()) writer.take(part.stretches.front());
    }
  } catch (const std::exception&) {
    writer.finish("write_failed", "write_failed");
    throw;
  }
  writer.finish("complete");
  return {folder, writer.manifest().frames()};
}

}  // namespace aortc
