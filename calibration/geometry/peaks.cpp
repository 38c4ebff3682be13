#include "calibration/geometry/peaks.hpp"

namespace aortc::calibration {
namespace {

// Of equal neighbours, only the first counts.
bool is_local_maximum(const Image& image, int x, int y) {
  const float value = image.at(x, y);
  return value > image.at(x - 1, y) && value >= image.at(x + 1, y) && value > image.at(x - 1, y - 1) &&
         value > image.at(x, y - 1) && value > image.at(x + 1, y - 1) && value >= image.at(x - 1, y + 1) &&
         value >= image.at(x, y + 1) && value >= image.at(x + 1, y + 1);
}

double parabola_top(double before, double middle, double after) {
  return (after - before) / (2 * ((middle - before) + (middle - after)));
}

}  // namespace

std::vector<Peak> find_peaks(const Image& image, double sigma_px) {
  constexpr float kRoundingError = 1e-6F;  // of a normalised image
  const int factor = std::max(1, static_cast<int>(sigma_px));
  const Image small = binned(image, factor);
  if (std::min(small.width, small.height) < 3) return {};
  Image band = blurred(small, sigma_px / factor);
  const Image surroundings = blurred(small, 2 * sigma_px / factor);
  for (size_t at = 0; at < band.values.size(); ++at) band.values[at] -= surroundings.values[at];

  std::vector<Peak> peaks;
  for (int y = 1; y + 1 < band.height; ++y) {
    for (int x = 1; x + 1 < band.width; ++x) {
      const float height = band.at(x, y);
      if (height <= kRoundingError || !is_local_maximum(band, x, y)) continue;
      const Point top(x + parabola_top(band.at(x - 1, y), height, band.at(x + 1, y)),
                      y + parabola_top(band.at(x, y - 1), height, band.at(x, y + 1)));
      peaks.push_back({(top + Point(0.5, 0.5)) * static_cast<double>(factor) - Point(0.5, 0.5), height});
    }
  }
  std::ranges::stable_sort(peaks, std::greater{}, &Peak::height);
  return peaks;
}

// The typical spot is the peak that maximises rank times height squared. Noise peaks are too low to win that,
// and blemishes are too few.
std::vector<Peak> strong_peaks(std::vector<Peak> peaks) {
  constexpr size_t kMostBlemishes = 5;
  double typical = 0;
  double most_energy = 0;
  for (size_t rank = kMostBlemishes; rank < peaks.size(); ++rank) {
    const double energy = static_cast<double>(rank) * peaks[rank].height * peaks[rank].height;
    if (energy <= most_energy) continue;
    most_energy = energy;
    typical = peaks[rank].height;
  }
  std::erase_if(peaks, [&](const Peak& peak) { return peak.height < 0.5 * typical; });
  return peaks;
}

}  // namespace aortc::calibration
