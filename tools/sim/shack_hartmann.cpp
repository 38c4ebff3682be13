#include "tools/sim/shack_hartmann.hpp"

#include <algorithm>
#include <numbers>

namespace aortc::sim {
namespace {

constexpr size_t kIntervals = Pupil::kLensletIntervals;

// The mean difference in path between a lenslet's two edges, which lie `across` apart at each interval.
float rise_um(const float* corner, size_t across, size_t along) {
  float sum = 0;
  for (size_t at = 0; at <= kIntervals; ++at) {
    const float trapezoid = at == 0 || at == kIntervals ? 0.5F : 1.0F;
    sum += trapezoid * (corner[at * along + kIntervals * across] - corner[at * along]);
  }
  return sum / kIntervals;
}

}  // namespace

ShackHartmann::ShackHartmann(const Pupil& pupil, const SensorParameters& sensor,
                             std::span<const float> reference_px, double photons_per_lenslet)
    : pupil_columns_(pupil.columns),
      frame_(sensor.frame),
      photons_per_lenslet_(static_cast<float>(photons_per_lenslet)) {
  uint16_t narrowest_px = UINT16_MAX;
  for (size_t at = 0; at < sensor.boxes.size(); ++at) {
    const Box& box = sensor.boxes[at];
    const size_t slope = at * sensor.layout.stride;
    lenslets_.push_back({pupil.lenslets[at], box, reference_px[sensor.layout.first_x + slope],
                         reference_px[sensor.layout.first_y + slope]});
    narrowest_px = std::min({narrowest_px, box.width, box.height});
  }
  constexpr double kArcsecPerMicroradian = 180 * 3600e-6 / std::numbers::pi;
  constexpr double kFwhmPerSigma = 2.35482;
  const double px_per_arcsec = narrowest_px / kFieldArcsec;
  shift_px_per_um_ =
      static_cast<float>(kArcsecPerMicroradian * px_per_arcsec / (kIntervals * pupil.spacing_m));
  spot_sigma_px_ = static_cast<float>(kSpotFwhmArcsec * px_per_arcsec / kFwhmPerSigma);
}

void ShackHartmann::spread(float shift_px, size_t pixels, std::vector<float>& fractions) const {
  const float spot_px = static_cast<float>(pixels) / 2 + shift_px;
  const auto light_below = [&](size_t edge) {
    return std::erf((static_cast<float>(edge) - spot_px) / (std::numbers::sqrt2_v<float> * spot_sigma_px_)) /
           2;
  };
  fractions.resize(pixels);
  float below = light_below(0);
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    const float above = light_below(pixel + 1);
    fractions[pixel] = above - below;
    below = above;
  }
}

void ShackHartmann::illuminate(const Wavefront& wavefront, std::vector<float>& photons) const {
  photons.assign(frame_.pixels(), 0);
  std::vector<float> across;
  std::vector<float> down;
  for (const auto& [corner, box, rest_x_px, rest_y_px] : lenslets_) {
    spread(rest_x_px + shift_px_per_um_ * rise_um(&wavefront[corner], 1, pupil_columns_), box.width, across);
    spread(rest_y_px + shift_px_per_um_ * rise_um(&wavefront[corner], pupil_columns_, 1), box.height, down);
    for (size_t y = 0; y < box.height; ++y) {
      float* row = &photons[(box.y0 + y) * frame_.width + box.x0];
      for (size_t x = 0; x < box.width; ++x) row[x] += photons_per_lenslet_ * down[y] * across[x];
    }
  }
}

}  // namespace aortc::sim
