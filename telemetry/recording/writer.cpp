#include "telemetry/recording/writer.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

constexpr int64_t kManifestIntervalNs = 200 * kMillisecondNs;
// Removed at the end, which makes room for the last manifest on a full disk.
constexpr const char* kReserveName = ".reserve";
constexpr size_t kReserveBytes = 256 << 10;

}  // namespace

void begin_recording(const std::filesystem::path& folder, const Manifest& manifest) {
  std::error_code error;
  create_directories(folder, error);
  // Only one of two racing writers can create parameters/, so the other is refused.
  if (!error && !(is_empty(folder, error) && create_directory(folder / "parameters", error)) && !error)
    throw InputError(folder.string(), {}, "found files there, expected a new or empty folder");
  if (error) throw InputError(folder.string(), {}, "cannot create the folder: " + error.message());
  manifest.write(folder);
  write_new_text_file(folder / kReserveName, std::string(kReserveBytes, ' '));
}

void end_recording(const std::filesystem::path& folder, const Manifest& manifest) {
  std::error_code ignored;
  remove(folder / kReserveName, ignored);
  manifest.write(folder);
}

RecordingWriter::RecordingWriter(std::filesystem::path folder, Manifest manifest,
                                 ParameterWriter::FindGeneration find, WriterLimits limits)
    : folder_(std::move(folder)),
      manifest_(std::move(manifest)),
      parameters_(folder_ / "parameters", std::move(find)),
      segments_(folder_, manifest_, parameters_, limits) {
  begin_recording(folder_, manifest_);
}

void RecordingWriter::take(std::span<const std::byte> records) {
  segments_.take(records);
  if (steady_ns() - manifest_written_ns_ < kManifestIntervalNs) return;
  manifest_.write(folder_);
  manifest_written_ns_ = steady_ns();
}

void RecordingWriter::finish(const std::string& ending, const std::string& cause_of_gap) {
  segments_.abandon(cause_of_gap);
  manifest_.ending = ending;
  end_recording(folder_, manifest_);
}

}  // namespace aortc
