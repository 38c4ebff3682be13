#include "adapt/sky/series.hpp"

#include <cmath>
#include <numbers>

namespace aortc::adapt {

LoopSeries::LoopSeries(const SkyInput& input) : usable(input.block.modes) {
  const ModalBlock& block = input.block;
  const auto kept = without_leads(block.runs, longest_lead(input.plants));
  size_t frames = 0;
  for (const Run& run : kept) {
    runs.push_back({frames, run.frames});
    frames += run.frames;
  }
  open.resize(frames, block.modes);
  closed.resize(frames, block.modes);
  for (size_t mode = 0; mode < block.modes; ++mode) {
    const auto turbulence = pseudo_open_loop(block, mode, input.plants[mode]);
    const auto sensed = block.sensed_of(mode);
    const double scale = 1 / input.plants[mode].optical_gain;
    const double held = input.held_modes.empty() ? 0 : input.held_modes[mode];
    for (Eigen::Index row = 0; const Run& run : kept) {
      for (size_t at = run.first; at < run.first + run.frames; ++at, ++row) {
        open(row, mode) = static_cast<float>(turbulence[at]);
        closed(row, mode) = static_cast<float>(scale * sensed[at] - held);
      }
    }
    usable[mode] = std::isfinite(open.col(mode).squaredNorm() + closed.col(mode).squaredNorm());
    if (usable[mode]) continue;
    open.col(mode).setZero();
    closed.col(mode).setZero();
  }
}

std::vector<Run> without_leads(std::span<const Run> runs, size_t lead_frames) {
  std::vector<Run> kept;
  for (const Run& run : runs) {
    if (run.frames > lead_frames) kept.push_back({run.first + lead_frames, run.frames - lead_frames});
  }
  return kept;
}

size_t longest_lead(std::span<const ModePlant> plants) {
  size_t lead = 0;
  for (const ModePlant& plant : plants) lead = std::max(lead, plant.lead_frames());
  return lead;
}

std::vector<Eigen::Index> sample_frames(std::span<const Run> runs, size_t count, size_t lead_frames) {
  std::vector<Eigen::Index> all;
  for (const Run& run : without_leads(runs, lead_frames)) {
    for (size_t at = 0; at < run.frames; ++at) all.push_back(static_cast<Eigen::Index>(run.first + at));
  }
  if (all.size() <= count) return all;
  std::vector<Eigen::Index> chosen;
  const double step = static_cast<double>(all.size()) / static_cast<double>(count);
  for (size_t at = 0; at < count; ++at) {
    const double jitter = std::fmod(static_cast<double>(at * at) * std::numbers::phi, 1.0);
    chosen.push_back(all[static_cast<size_t>((static_cast<double>(at) + jitter) * step)]);
  }
  return chosen;
}

}  // namespace aortc::adapt
