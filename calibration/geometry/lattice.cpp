#include "calibration/geometry/lattice.hpp"

#include <cmath>
#include <deque>
#include <limits>
#include <numbers>

namespace aortc::calibration {
namespace {

constexpr double kSmallestPitchPx = 2.8;
constexpr double kReach = 0.3;  // how far a spot may be from its node, in pitches
// In pitches. Aberrations move real spots this far. Random points would scatter by 0.21, but few would be
// within reach.
constexpr double kMostScatter = 0.2;
constexpr double kLeastOrder = 0.4;      // 1 if all neighbours lie along the axes, 0 if they lie anywhere
constexpr double kLeastOnLattice = 0.6;  // of the peaks

// Keeps the peaks sorted by x, to find those near a point quickly.
class PeakIndex {
 public:
  explicit PeakIndex(std::vector<Peak> peaks) : peaks_(std::move(peaks)) {
    std::ranges::sort(peaks_, {}, x_of);
  }

  std::vector<Peak> within(double radius_px, Point centre) const {
    std::vector<Peak> near;
    for (auto peak = std::ranges::lower_bound(peaks_, centre.real() - radius_px, {}, x_of);
         peak != peaks_.end() && x_of(*peak) <= centre.real() + radius_px; ++peak) {
      if (std::norm(peak->at - centre) <= radius_px * radius_px) near.push_back(*peak);
    }
    return near;
  }

 private:
  static double x_of(const Peak& peak) { return peak.at.real(); }

  std::vector<Peak> peaks_;
};

// A sample of up to 400 peaks, taken evenly from the highest to the lowest.
std::vector<Peak> some_of(const std::vector<Peak>& peaks) {
  std::vector<Peak> some;
  for (size_t at = 0; at < peaks.size(); at += 1 + peaks.size() / 400) some.push_back(peaks[at]);
  return some;
}

double median_spacing_px(const std::vector<Peak>& peaks) {
  std::vector<double> squares;
  for (const Peak& peak : some_of(peaks)) {
    double nearest = std::numeric_limits<double>::max();
    for (const Peak& other : peaks) {
      if (other.at != peak.at) nearest = std::min(nearest, std::norm(other.at - peak.at));
    }
    squares.push_back(nearest);
  }
  return std::sqrt(median(squares));
}

// Estimates the axes from the directions between neighbouring peaks, which have fourfold or sixfold symmetry.
std::optional<Lattice> rough_axes(const std::vector<Peak>& peaks, const PeakIndex& index) {
  const double spacing_px = median_spacing_px(peaks);
  Point fourfold, sixfold;
  std::vector<double> lengths;
  for (const Peak& peak : some_of(peaks)) {
    for (const Peak& other : index.within(1.25 * spacing_px, peak.at)) {
      const Point step = other.at - peak.at;
      if (std::abs(step) < 0.75 * spacing_px) continue;
      fourfold += std::polar(1.0, 4 * std::arg(step));
      sixfold += std::polar(1.0, 6 * std::arg(step));
      lengths.push_back(std::abs(step));
    }
  }
  const bool hexagonal = std::abs(sixfold) > std::abs(fourfold);
  const Point order = hexagonal ? sixfold : fourfold;
  if (std::abs(order) <= kLeastOrder * static_cast<double>(lengths.size())) return std::nullopt;
  const double folds = hexagonal ? 6 : 4;
  const Point across = std::polar(median(lengths), std::arg(order) / folds);
  return Lattice{{}, across, across * std::polar(1.0, 2 * std::numbers::pi / folds), hexagonal};
}

// Steps from spot to spot, so that an error in the axes does not add up.
Spots walk_from(const Peak& seed, const Lattice& axes, const PeakIndex& index, size_t most) {
  Spots spots{{{0, 0}, seed}};
  for (std::deque<Node> open{{0, 0}}; !open.empty() && spots.size() < most; open.pop_front()) {
    const Node from = open.front();
    for (const Node step : {Node{0, 1}, Node{1, 0}, Node{0, -1}, Node{-1, 0}}) {
      const Node to{from.row + step.row, from.column + step.column};
      if (spots.contains(to)) continue;
      const auto near = index.within(kReach * axes.pitch_px(), spots.at(from).at + axes.position(step));
      if (near.empty()) continue;
      spots.emplace(to, std::ranges::max(near, {}, &Peak::height));
      open.push_back(to);
    }
  }
  return spots;
}

double cross(Point first, Point second) { return (std::conj(first) * second).imag(); }

}  // namespace

Node Lattice::nearest(Point where) const {
  const double area = cross(across, down);
  return {static_cast<int>(std::lround(cross(across, where - origin) / area)),
          static_cast<int>(std::lround(cross(where - origin, down) / area))};
}

std::optional<Lattice> fit_lattice(const Spots& spots, bool hexagonal) {
  double mean_column = 0, mean_row = 0;
  Point mean;
  const auto count = static_cast<double>(spots.size());
  for (const auto& [node, peak] : spots) {
    mean_column += node.column / count;
    mean_row += node.row / count;
    mean += peak.at / count;
  }
  double columns = 0, rows = 0, mixed = 0;
  Point by_column, by_row;
  for (const auto& [node, peak] : spots) {
    const double column = node.column - mean_column;
    const double row = node.row - mean_row;
    columns += column * column;
    rows += row * row;
    mixed += column * row;
    by_column += column * (peak.at - mean);
    by_row += row * (peak.at - mean);
  }
  const double determinant = columns * rows - mixed * mixed;
  if (determinant < 0.5) return std::nullopt;
  const Point across = (rows * by_column - mixed * by_row) / determinant;
  const Point down = (columns * by_row - mixed * by_column) / determinant;
  const Lattice lattice{mean - mean_column * across - mean_row * down, across, down, hexagonal};
  const double pitch_px = lattice.pitch_px();
  if (pitch_px < kSmallestPitchPx || cross(across, down) < 0.7 * pitch_px * pitch_px) return std::nullopt;
  return lattice;
}

Spots spots_on(const Lattice& lattice, const std::vector<Peak>& peaks) {
  const double reach_px = kReach * lattice.pitch_px();
  Spots spots;
  for (const Peak& peak : peaks) {
    const Node node = lattice.nearest(peak.at);
    if (std::abs(peak.at - lattice.position(node)) <= reach_px) spots.try_emplace(node, peak);
  }
  return spots;
}

double scatter_px(const Lattice& lattice, const Spots& spots) {
  double squares = 0;
  for (const auto& [node, peak] : spots) squares += std::norm(peak.at - lattice.position(node));
  return std::sqrt(squares / static_cast<double>(spots.size()));
}

std::optional<Lattice> find_lattice(const std::vector<Peak>& peaks) {
  if (peaks.size() < kFewestSpots) return std::nullopt;
  const PeakIndex index(peaks);
  const auto axes = rough_axes(peaks, index);
  if (!axes) return std::nullopt;

  constexpr size_t kSeeds = 7;  // any one may be a blemish, or cut off by a spider
  constexpr size_t kLongestWalk = 5000;
  Spots spots;
  for (size_t seed = 0; seed < kSeeds; ++seed) {
    Spots reached = walk_from(peaks[seed * peaks.size() / kSeeds], *axes, index, kLongestWalk);
    if (reached.size() > spots.size()) spots = std::move(reached);
  }
  std::optional<Lattice> lattice;
  for (int pass = 0; pass < 3; ++pass) {
    lattice = fit_lattice(spots, axes->hexagonal);
    if (!lattice) return std::nullopt;
    spots = spots_on(*lattice, peaks);
  }
  if (spots.size() < kFewestSpots ||
      static_cast<double>(spots.size()) < kLeastOnLattice * static_cast<double>(peaks.size()) ||
      scatter_px(*lattice, spots) > kMostScatter * lattice->pitch_px())
    return std::nullopt;
  return lattice;
}

}  // namespace aortc::calibration
