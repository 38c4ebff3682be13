#include "simulator/pupil.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <complex>
#include <limits>
#include <numbers>

#include "base/error.hpp"
#include "base/quantile.hpp"

namespace aortc::sim {
namespace {

struct Point {
  double x, y;
};

Point middle_of(const Box& box) { return {box.x0 + box.width / 2.0, box.y0 + box.height / 2.0}; }

// The median distance from a box to its nearest neighbour, over a sample of the boxes.
double pitch_px(std::span<const Box> boxes) {
  std::vector<double> distances;
  for (size_t at = 0; at < boxes.size(); at += boxes.size() / 64 + 1) {
    const Point here = middle_of(boxes[at]);
    double nearest = std::numeric_limits<double>::infinity();
    for (const Box& other : boxes) {
      const double distance = std::hypot(middle_of(other).x - here.x, middle_of(other).y - here.y);
      if (distance > 0) nearest = std::min(nearest, distance);
    }
    distances.push_back(std::isinf(nearest) ? boxes[at].width : nearest);
  }
  return median(distances);
}

void light_lenslets(Pupil& pupil) {
  constexpr size_t kSide = Pupil::kLensletIntervals + 1;
  for (const size_t corner : pupil.lenslets) {
    for (size_t at = 0; at < kSide * kSide; ++at) {
      pupil.lit.push_back(corner + at / kSide * pupil.columns + at % kSide);
    }
  }
  std::ranges::sort(pupil.lit);
  pupil.lit.erase(std::unique(pupil.lit.begin(), pupil.lit.end()), pupil.lit.end());
}

}  // namespace

bool Pupil::cell_is_lit(size_t column, size_t row) const {
  const size_t low = row * columns + column;
  return column + 1 < columns &&
         std::ranges::all_of(std::array{low, low + 1, low + columns, low + columns + 1},
                             [&](size_t node) { return std::ranges::binary_search(lit, node); });
}

Pupil pupil_behind(std::span<const Box> boxes, double diameter_m) {
  Point low = middle_of(boxes[0]);
  Point high = low;
  for (const Box& box : boxes) {
    low = {std::min(low.x, middle_of(box).x), std::min(low.y, middle_of(box).y)};
    high = {std::max(high.x, middle_of(box).x), std::max(high.y, middle_of(box).y)};
  }
  const double nodes_per_px = Pupil::kLensletIntervals / pitch_px(boxes);
  const auto nodes_in = [&](double px) { return static_cast<size_t>(std::lround(px * nodes_per_px)); };

  Pupil pupil{.columns = nodes_in(high.x - low.x) + Pupil::kLensletIntervals + 1,
              .rows = nodes_in(high.y - low.y) + Pupil::kLensletIntervals + 1};
  const size_t intervals = pupil.intervals();
  if (intervals >= Pupil::kMostColumns) {
    throw InputError(
        "", "subapertures",
        fmt::format("found a pupil {} lenslets across, expected under {} to simulate",
                    intervals / Pupil::kLensletIntervals, Pupil::kMostColumns / Pupil::kLensletIntervals));
  }
  pupil.spacing_m = diameter_m / static_cast<double>(intervals);
  pupil.radius_m = diameter_m / 2;
  for (const Box& box : boxes) {
    const Point middle = middle_of(box);
    pupil.lenslets.push_back(nodes_in(middle.y - low.y) * pupil.columns + nodes_in(middle.x - low.x));
    const double off_axis_px = std::hypot(middle.x - (low.x + high.x) / 2, middle.y - (low.y + high.y) / 2);
    pupil.radius_m = std::max(pupil.radius_m, off_axis_px * nodes_per_px * pupil.spacing_m);
  }
  light_lenslets(pupil);
  return pupil;
}

Pupil round_pupil(uint16_t lenslets_across, double diameter_m) {
  const double radius = lenslets_across / 2.0;
  std::vector<Box> boxes;
  for (uint16_t y = 0; y < lenslets_across; ++y) {
    for (uint16_t x = 0; x < lenslets_across; ++x) {
      if (std::hypot(x + 0.5 - radius, y + 0.5 - radius) <= radius) boxes.push_back({x, y, 1, 1});
    }
  }
  return pupil_behind(boxes, diameter_m);
}

Quality quality_of(const Wavefront& wavefront, const Pupil& pupil, double wavelength_um) {
  const auto radians_per_um = static_cast<float>(2 * std::numbers::pi / wavelength_um);
  double sum = 0;
  double squares = 0;
  std::complex<double> field;
  for (const size_t node : pupil.lit) {
    const double path_um = wavefront[node];
    sum += path_um;
    squares += path_um * path_um;
    field += std::polar(1.0F, wavefront[node] * radians_per_um);
  }
  const auto count = static_cast<double>(pupil.lit.size());
  return {std::max(0.0, (squares - sum * sum / count) / count), std::norm(field / count)};
}

}  // namespace aortc::sim
