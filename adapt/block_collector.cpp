#include "adapt/block_collector.hpp"

#include <utility>

#include "pipeline/control/adapted_law.hpp"

namespace aortc::adapt {

ModalBlock FrameRows::by_mode() const {
  const auto turned = [&](const std::vector<float>& rows) {
    constexpr size_t kTileFrames = 16;  // a cache line of each mode's series
    std::vector<float> series(rows.size());
    for (size_t first = 0; first < frames && !rows.empty(); first += kTileFrames) {
      for (size_t mode = 0; mode < modes; ++mode) {
        for (size_t frame = first; frame < std::min(frames, first + kTileFrames); ++frame)
          series[mode * frames + frame] = rows[frame * modes + mode];
      }
    }
    return series;
  };
  ModalBlock block;
  block.modes = modes;
  block.frames = frames;
  block.runs = runs;
  block.sensed = turned(sensed);
  block.applied = turned(applied);
  block.probe = turned(probe);
  return block;
}

const Eigen::ArrayXf* BlockCollector::follow(const ModalFrame& frame) {
  // A frame that the loop skipped is no gap, since the law never saw it either.
  if (frame.sequence != std::exchange(sequence_, frame.sequence) + 1) applied_.clear();
  previous_counter_ = std::exchange(counter_, frame.counter);
  const auto modes = static_cast<Eigen::Index>(model_.modes);
  if (std::ssize(frame.products) != modes || std::ssize(frame.applied) != modes) return nullptr;

  // The probe needs the frame before, and pseudo-open loop the commands that it took off.
  const Series& lag = model_.fed_back_lag;
  const auto needed = std::max<size_t>(lag.size(), 2);
  applied_.emplace_front(Eigen::Map<const Eigen::ArrayXf>(frame.applied.data(), modes));
  if (applied_.size() < needed) return nullptr;
  applied_.resize(needed);
  residual_ = model_.signs * Eigen::Map<const Eigen::ArrayXf>(frame.products.data(), modes);
  for (Eigen::Index age = 1; age < lag.size(); ++age)
    residual_ += static_cast<float>(lag[age]) * applied_[age];
  return std::isfinite(residual_.sum()) ? &residual_ : nullptr;
}

void BlockCollector::keep(std::span<const float> probe_sizes) {
  if (rows_.runs.empty()) {
    for (auto* rows : {&rows_.sensed, &rows_.applied, &rows_.probe})
      rows->reserve(model_.block_frames * rows_.modes);
  }
  if (rows_.runs.empty() || sequence_ != kept_sequence_ + 1) rows_.runs.push_back({rows_.frames, 0});
  kept_sequence_ = sequence_;
  ++rows_.runs.back().frames;
  ++rows_.frames;
  rows_.sensed.insert(rows_.sensed.end(), residual_.data(), residual_.data() + rows_.modes);
  rows_.applied.insert(rows_.applied.end(), applied_[0].data(), applied_[0].data() + rows_.modes);
  if (probe_sizes.empty() && rows_.probe.empty()) return;
  rows_.probe.resize(rows_.sensed.size());
  add_probe(previous_counter_, probe_sizes, std::span(rows_.probe).last(rows_.modes));
}

FrameRows BlockCollector::take() { return std::exchange(rows_, {model_.modes}); }

}  // namespace aortc::adapt
