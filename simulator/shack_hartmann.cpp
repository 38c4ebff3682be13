#include "simulator/shack_hartmann.hpp"

#include <algorithm>
#include <numbers>

namespace aortc::sim {
namespace {

// The cells under one lenslet along one axis, as a half-open range.
std::pair<size_t, size_t> cells_under(size_t first_node, size_t array_nodes, size_t pupil_nodes,
                                      double scale) {
  const auto edge = [&](size_t node) {
    const double off_middle = static_cast<double>(node) - static_cast<double>(array_nodes - 1) / 2;
    const auto last = static_cast<double>(pupil_nodes - 1);
    return static_cast<size_t>(std::lround(std::clamp(last / 2 + scale * off_middle, 0.0, last)));
  };
  return {edge(first_node), edge(first_node + Pupil::kLensletIntervals)};
}

// The mean difference in path between nodes that lie `across` apart.
float rise_um(const Wavefront& wavefront, std::span<const size_t> cells, size_t across, size_t along) {
  float sum = 0;
  for (const size_t low : cells) {
    sum +=
        wavefront[low + across] - wavefront[low] + wavefront[low + along + across] - wavefront[low + along];
  }
  return sum / static_cast<float>(2 * cells.size());
}

}  // namespace

ShackHartmann::ShackHartmann(const Pupil& pupil, const SensorParameters& sensor,
                             std::span<const float> reference_px, double photons_per_lenslet)
    : pupil_columns_(pupil.columns), frame_(sensor.frame) {
  const Pupil array = pupil_behind(sensor.boxes, 1);
  const double scale = static_cast<double>(pupil.intervals()) / static_cast<double>(array.intervals());
  uint16_t narrowest_px = UINT16_MAX;
  for (size_t at = 0; at < sensor.boxes.size(); ++at) {
    const Box& box = sensor.boxes[at];
    const auto [left, right] =
        cells_under(array.lenslets[at] % array.columns, array.columns, pupil.columns, scale);
    const auto [low, high] = cells_under(array.lenslets[at] / array.columns, array.rows, pupil.rows, scale);
    std::vector<size_t> cells;
    for (size_t row = low; row < high; ++row) {
      for (size_t column = left; column < right; ++column) {
        if (pupil.cell_is_lit(column, row)) cells.push_back(row * pupil.columns + column);
      }
    }
    if (cells.empty()) continue;
    const double lit_fraction =
        static_cast<double>(cells.size()) / static_cast<double>((right - left) * (high - low));
    const size_t slope = at * sensor.layout.stride;
    lenslets_.push_back({std::move(cells), static_cast<float>(lit_fraction * photons_per_lenslet), box,
                         reference_px[sensor.layout.first_x + slope],
                         reference_px[sensor.layout.first_y + slope]});
    narrowest_px = std::min({narrowest_px, box.width, box.height});
  }
  constexpr double kArcsecPerMicroradian = 180 * 3600e-6 / std::numbers::pi;
  constexpr double kFwhmPerSigma = 2.35482;
  const double px_per_arcsec = narrowest_px / kFieldArcsec;
  shift_px_per_um_ = static_cast<float>(kArcsecPerMicroradian * px_per_arcsec / pupil.spacing_m);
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
  for (const auto& [cells, spot_photons, box, rest_x_px, rest_y_px] : lenslets_) {
    spread(rest_x_px + shift_px_per_um_ * rise_um(wavefront, cells, 1, pupil_columns_), box.width, across);
    spread(rest_y_px + shift_px_per_um_ * rise_um(wavefront, cells, pupil_columns_, 1), box.height, down);
    for (size_t y = 0; y < box.height; ++y) {
      float* row = &photons[(box.y0 + y) * frame_.width + box.x0];
      for (size_t x = 0; x < box.width; ++x) row[x] += spot_photons * down[y] * across[x];
    }
  }
}

}  // namespace aortc::sim
