#include "telemetry/recording/segment_splitter.hpp"

#include <spdlog/fmt/fmt.h>

#include <utility>

namespace aortc {

SegmentSplitter::SegmentSplitter(std::filesystem::path folder, Manifest& manifest,
                                 ParameterWriter& parameters, WriterLimits limits, size_t first_number)
    : folder_(std::move(folder)),
      manifest_(manifest),
      parameters_(parameters),
      limits_(limits),
      first_number_(first_number) {}

bool SegmentSplitter::keep_generation(uint64_t number) {
  generation_ = parameters_.write(number);
  return generation_ != nullptr;
}

void SegmentSplitter::take(std::span<const std::byte> records) {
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
}

void SegmentSplitter::take_step(const Step& step, std::span<const TapeRecord> arrays) {
  if (step.kind > kLastStepKind) throw std::runtime_error("the daemon sent a step of an unknown kind");
  if (beginning_) begin_segment();
  if (!segment_) return;
  if (step.adopts() && !keep_generation(step.generation)) return skip("parameters_lost");
  segment_->add(step, arrays);
  sequence_ = step.sequence;
  if (step.kind == StepKind::frame) ++frames_;
}

void SegmentSplitter::take_snapshot(std::span<const TapeRecord> group) {
  if (group.empty()) throw std::runtime_error("the daemon sent an empty snapshot");
  SegmentStart next{group[0].as<Snapshot>()};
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

void SegmentSplitter::begin_segment() {
  auto [snapshot, state] = *std::exchange(beginning_, std::nullopt);
  Segment segment{.folder = fmt::format("{:06}", first_number_ + manifest_.segments.size()),
                  .generation = snapshot.generation,
                  .sequence = snapshot.sequence,
                  .follows_gap = manifest_.ends_in_gap(),
                  .engine = generation_->engine,
                  .arithmetic = generation_->arithmetic};
  segment_.emplace(folder_ / segment.folder, manifest_, snapshot.shapes, std::move(state));
  if (manifest_.ends_in_gap())
    manifest_.gaps.back().missing = snapshot.sequence - manifest_.gaps.back().after_sequence;
  sequence_ = flushed_sequence_ = snapshot.sequence;
  manifest_.segments.push_back(std::move(segment));
}

void SegmentSplitter::flush() {
  if (!segment_) return;
  segment_->flush(manifest_.segments.back());
  flushed_sequence_ = sequence_;
}

void SegmentSplitter::skip(const std::string& cause) {
  flush();
  segment_.reset();
  beginning_.reset();
  note_gap(cause);
}

// Before the first snapshot there is no recording to have a gap in.
void SegmentSplitter::note_gap(const std::string& cause) {
  if (flushed_sequence_ && !manifest_.ends_in_gap())
    manifest_.gaps.push_back({*flushed_sequence_, std::nullopt, cause});
}

void SegmentSplitter::abandon(const std::string& cause_of_gap) {
  segment_.reset();
  if (!cause_of_gap.empty()) note_gap(cause_of_gap);
}

}  // namespace aortc
