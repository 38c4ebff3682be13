#include "adapt/model/modal_block.hpp"

namespace aortc::adapt {

double mean_optical_gain(std::span<const ModePlant> plants) {
  double sum = 0;
  for (const ModePlant& plant : plants) sum += plant.optical_gain;
  return sum / static_cast<double>(plants.size());
}

std::vector<double> pseudo_open_loop(const ModalBlock& block, size_t mode, const ModePlant& plant) {
  const auto sensed = block.sensed_of(mode);
  const auto applied = block.applied_of(mode);
  const size_t lag = plant.whole_frames();
  const double late = plant.late_share();
  const double scale = 1 / plant.optical_gain;
  std::vector<double> values(block.frames);
  for (const Run& run : block.runs) {
    for (size_t at = run.first + plant.lead_frames(); at < run.first + run.frames; ++at)
      values[at] = scale * sensed[at] - (1 - late) * applied[at - lag] - late * applied[at - lag - 1];
  }
  return values;
}

}  // namespace aortc::adapt
