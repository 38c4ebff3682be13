#include "adapt/sky/lines.hpp"

#include <cmath>
#include <optional>

#include "adapt/sky/series.hpp"
#include "base/quantile.hpp"

namespace aortc::adapt {
namespace {

using Spectrum = Eigen::Ref<const Eigen::VectorXf>;

constexpr Eigen::Index kPeakReach = 2;  // the bins on either side that a Hann window spreads a line over
constexpr Eigen::Index kFlankBins = 8, kFewestFlankBins = 3;
constexpr Eigen::Index kLowestLineBin = 1 + kFewestFlankBins + kPeakReach;
constexpr size_t kMostLines = 16;

// Frozen flow gives single modes peaks of their own, which merge in the sum over the modes. A line must
// therefore stand out both in that sum and, by more than chance allows, in one mode.
constexpr double kContrastInSum = 2.5, kContrastInMode = 30;
constexpr double kContrastAtOnce = 200;  // a weaker peak must be there in two blocks running
constexpr double kContrastToTakePart = 8;

// The spectrum's level below and above a peak.
std::pair<double, double> flanks_of(const Spectrum& spectrum, Eigen::Index bin) {
  const Eigen::Index below = std::min(kFlankBins, bin - kPeakReach - 1);
  const Eigen::Index above = std::min(kFlankBins, spectrum.size() - bin - kPeakReach - 1);
  const double low = median(spectrum.segment(bin - kPeakReach - below, below));
  return {low, above < kFewestFlankBins ? low : median(spectrum.segment(bin + kPeakReach + 1, above))};
}

bool stands_out(const Spectrum& spectrum, Eigen::Index bin, double contrast) {
  const auto [low, high] = flanks_of(spectrum, bin);
  return spectrum[bin] > contrast * std::max(low, high);
}

std::optional<VibrationLine> line_at(Eigen::Index bin, const Eigen::MatrixXf& open,
                                     const Eigen::MatrixXf& closed, const Eigen::VectorXf& weights) {
  VibrationLine line{.bin = bin};
  double strongest = 0;
  for (Eigen::Index mode = 0; mode < open.cols(); ++mode) {
    if (!stands_out(open.col(mode), bin, kContrastToTakePart)) continue;
    const double variance = variance_of_peak(open.col(mode), bin);
    line.open_variance += variance;
    line.closed_variance += variance_of_peak(closed.col(mode), bin);
    if (variance * weights[mode] <= strongest) continue;
    strongest = variance * weights[mode];
    line.mode = mode;
  }
  const auto own = open.col(line.mode);
  if (strongest == 0 || !stands_out(own, bin, kContrastInMode)) return std::nullopt;
  const auto peak = own.segment(bin - kPeakReach, 2 * kPeakReach + 1);
  const double offset =
      peak.dot(Eigen::VectorXf::LinSpaced(peak.size(), -kPeakReach, kPeakReach)) / peak.sum();
  line.cycles_per_frame = (static_cast<double>(bin) + offset) / static_cast<double>(2 * (open.rows() - 1));
  return line;
}

}  // namespace

double variance_of_peak(const Spectrum& spectrum, Eigen::Index bin) {
  const auto [low, high] = flanks_of(spectrum, bin);
  const auto peak = spectrum.segment(bin - kPeakReach, 2 * kPeakReach + 1);
  return std::max(peak.sum() - static_cast<double>(peak.size()) * std::sqrt(low * high), 0.0);
}

std::vector<VibrationLine> LineFinder::find(const Eigen::MatrixXf& open, const Eigen::MatrixXf& closed,
                                            const Eigen::VectorXf& mode_sizes) {
  const Eigen::VectorXf weights = mode_sizes.cwiseAbs2();
  const Eigen::VectorXf sum = open * weights;
  std::vector<VibrationLine> peaks, lines;
  for (Eigen::Index bin = kLowestLineBin; bin + kPeakReach < sum.size(); ++bin) {
    Eigen::Index highest = 0;
    sum.segment(bin - kPeakReach, 2 * kPeakReach + 1).maxCoeff(&highest);
    if (highest != kPeakReach || !stands_out(sum, bin, kContrastInSum)) continue;
    const auto line = line_at(bin, open, closed, weights);
    if (!line) continue;
    peaks.push_back(*line);
    const bool lasts = std::ranges::any_of(last_peaks_, [&](const VibrationLine& last) {
      return std::abs(last.cycles_per_frame - line->cycles_per_frame) * static_cast<double>(2 * sum.size()) <=
             kPeakReach;
    });
    if (lasts || stands_out(open.col(line->mode), bin, kContrastAtOnce)) lines.push_back(*line);
  }
  last_peaks_ = std::move(peaks);
  std::ranges::sort(lines, std::greater(), &VibrationLine::open_variance);
  lines.resize(std::min(lines.size(), kMostLines));
  return lines;
}

}  // namespace aortc::adapt
