#include "telemetry/recording/writer.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "config/clock.hpp"
#include "config/error.hpp"
#include "config/text.hpp"
#include "config/yaml.hpp"

namespace aortc {
namespace {

constexpr int64_t kManifestIntervalNs = 200 * kMillisecondNs;
// Removed at the end, which makes room for the last manifest on a full disk.
constexpr const char* kReserveName = ".reserve";
constexpr size_t kReserveBytes = 256 << 10;

}  // namespace

bool shares_array(const Settings& earlier, const std::string& key, const Array& array) {
  const auto found = earlier.given().find(key);
  const auto* other = found != earlier.given().end() ? std::get_if<Array>(&found->second.value) : nullptr;
  return other != nullptr && other->values.data() == array.values.data();
}

RecordingWriter::RecordingWriter(std::filesystem::path folder, Manifest manifest, FindGeneration find,
                                 WriterLimits limits)
    : folder_(std::move(folder)), find_(std::move(find)), limits_(limits), manifest_(std::move(manifest)) {
  std::error_code error;
  create_directories(folder_, error);
  // Making this folder is also how one of two writers wins.
  if (!error && !(is_empty(folder_, error) && create_directory(folder_ / "parameters", error)) && !error)
    throw InputError(folder_.string(), {}, "found files there, expected a new or empty folder");
  if (error) throw InputError(folder_.string(), {}, "cannot create the folder: " + error.message());
  manifest_.write(folder_);
  write_new_text_file(folder_ / kReserveName, std::string(kReserveBytes, ' '));
}

bool RecordingWriter::keep_generation(uint64_t generation) {
  if (generation == generation_number_) return true;
  auto next = find_(generation);
  if (!next) return false;
  const std::string label = fmt::format("{:06}", generation);
  const auto folder = folder_ / "parameters";
  for (const auto& [key, setting] : next->settings.given()) {
    const auto* array = std::get_if<Array>(&setting.value);
    if (array == nullptr || (generation_ && shares_array(generation_->settings, key, *array))) continue;
    save_array(key, *array, folder / array_file_name(key, label));
    labels_[key] = label;
  }
  write_new_text_file(folder / (label + ".yaml"), settings_text(next->settings, labels_));
  generation_number_ = generation;
  generation_ = std::move(next);
  return true;
}

void RecordingWriter::take(std::span<const std::byte> records) {
  std::vector<TapeRecord> group;
  while (!records.empty() && !full()) {
    const TapeRecord record = next_record(records);
    if (!record.header.ends_group()) {
      group.push_back(record);
      continue;
    }
    if (record.header.kind == RecordKind::step) take_step(record.as<Step>(), group);
    if (record.header.kind == RecordKind::state_end) take_snapshot(group);
    if (record.header.kind == RecordKind::frame_lost) skip("frame_lost");
    group.clear();
  }
  flush();
  if (steady_ns() - manifest_written_ns_ < kManifestIntervalNs) return;
  manifest_.write(folder_);
  manifest_written_ns_ = steady_ns();
}

void RecordingWriter::take_step(const Step& step, std::span<const TapeRecord> arrays) {
  if (step.kind > kLastStepKind) throw std::runtime_error("the daemon sent a step of an unknown kind");
  if (beginning_) begin_segment();
  if (!segment_) return;
  if (step.adopts() && !keep_generation(step.generation)) return skip("parameters_lost");
  segment_->add(step, arrays);
  sequence_ = step.sequence;
  if (step.kind == StepKind::frame) ++frames_;
}

void RecordingWriter::take_snapshot(std::span<const TapeRecord> group) {
  if (group.empty()) throw std::runtime_error("the daemon sent an empty snapshot");
  Beginning next{group[0].as<Snapshot>()};
  if (!sequence_) sequence_ = flushed_sequence_ = next.snapshot.sequence;
  if (!keep_generation(next.snapshot.generation)) return skip("parameters_lost");
  if (segment_ && next.snapshot.begins_segment == 0 && segment_->bytes() < limits_.segment_bytes &&
      segment_->shapes() == next.snapshot.shapes) {
    const Segment& present = manifest_.segments.back();
    if (present.engine == generation_->engine && present.arithmetic == generation_->arithmetic) return;
  }
  for (size_t at = 1; at + 1 < group.size(); at += 2) {
    const auto name = group[at].values;
    const auto& [header, values] = group[at + 1];
    if (value_bytes(header.dtype) < 4) throw std::runtime_error("the daemon sent a state of an unknown type");
    next.state.push_back({std::string(reinterpret_cast<const char*>(name.data()), name.size()),
                          header.dtype,
                          {values.begin(), values.end()}});
  }
  flush();
  segment_.reset();
  beginning_ = std::move(next);
}

void RecordingWriter::begin_segment() {
  auto [snapshot, state] = *std::exchange(beginning_, std::nullopt);
  Segment segment{.folder = fmt::format("{:06}", manifest_.segments.size() + 1),
                  .generation = snapshot.generation,
                  .sequence = snapshot.sequence,
                  .follows_gap = in_gap(),
                  .engine = generation_->engine,
                  .arithmetic = generation_->arithmetic};
  segment_.emplace(folder_ / segment.folder, manifest_, snapshot.shapes, std::move(state));
  if (in_gap()) manifest_.gaps.back().missing = snapshot.sequence - manifest_.gaps.back().after_sequence;
  sequence_ = flushed_sequence_ = snapshot.sequence;
  manifest_.segments.push_back(std::move(segment));
}

void RecordingWriter::flush() {
  if (!segment_) return;
  segment_->flush(manifest_.segments.back());
  flushed_sequence_ = sequence_;
}

void RecordingWriter::skip(const std::string& cause) {
  flush();
  segment_.reset();
  beginning_.reset();
  note_gap(cause);
}

// Before the first snapshot there is no recording to have a gap in.
void RecordingWriter::note_gap(const std::string& cause) {
  if (flushed_sequence_ && !in_gap()) manifest_.gaps.push_back({*flushed_sequence_, std::nullopt, cause});
}

void RecordingWriter::finish(const std::string& ending, const std::string& cause_of_gap) {
  segment_.reset();
  if (!cause_of_gap.empty()) note_gap(cause_of_gap);
  std::error_code ignored;
  remove(folder_ / kReserveName, ignored);
  manifest_.ending = ending;
  manifest_.write(folder_);
}

}  // namespace aortc
