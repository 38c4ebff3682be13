#include "telemetry/recording/dump_writer.hpp"

#include "telemetry/recording/writer.hpp"

namespace aortc {

DumpWriter::DumpWriter(std::filesystem::path folder, Manifest manifest, Generations generations,
                       size_t stretches)
    : folder_(std::move(folder)),
      generations_(std::move(generations)),
      manifest_(std::move(manifest)),
      parameters_(folder_ / "parameters", [this](uint64_t number) { return generations_.at(number); }),
      stretches_left_(stretches) {
  for (const auto& [number, generation] : generations_) parameters_.plan(number);
  manifest_.ending = kCutShort;
  begin_recording(folder_, manifest_);
}

void DumpWriter::prepend(const std::deque<TapeChunk>& part, const std::string& cause_of_gap) {
  Manifest earlier = manifest_;
  earlier.segments.clear();
  earlier.gaps.clear();
  // A stretch begins one segment at most, so the earlier ones will find lower numbers free.
  stretches_left_ -= part.size();
  SegmentSplitter segments(folder_, earlier, parameters_, {}, stretches_left_ + 1);
  for (const TapeChunk& stretch : part) segments.take(stretch);
  if (!cause_of_gap.empty()) segments.skip(cause_of_gap);
  earlier.append(manifest_);
  manifest_ = std::move(earlier);
  manifest_.write(folder_);
}

void DumpWriter::finish(const std::string& ending) {
  manifest_.ending = ending;
  end_recording(folder_, manifest_);
}

}  // namespace aortc
