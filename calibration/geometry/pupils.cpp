#include "calibration/geometry/pupils.hpp"

#include <cmath>
#include <limits>
#include <optional>

namespace aortc::calibration {
namespace {

// Calls `visit` with the position and mean light of each pixel of the square that is inside the rim. It skips
// a pixel that, in any of the four squares, lies nearer to another pupil's centre.
template <class Visit>
void each_pupil_pixel(const Image& image, const FoundPupils& found, const Visit& visit) {
  for (int y = 0; y < found.valid.height; ++y) {
    for (int x = 0; x < found.valid.width; ++x) {
      Point from_centre;
      double light = 0;
      bool usable = true;
      for (size_t pupil = 0; pupil < found.discs.size() && usable; ++pupil) {
        const int column = found.x0[pupil] + x;
        const int row = found.y0[pupil] + y;
        const auto nearest = std::ranges::min_element(
            found.discs, {}, [&](const Disc& disc) { return std::norm(Point(column, row) - disc.centre); });
        usable = &*nearest == &found.discs[pupil];
        from_centre += (Point(column, row) - nearest->centre) / 4.0;
        light += image.at(column, row) / 4.0;
      }
      if (usable && 2 * std::abs(from_centre) <= found.diameter_px()) visit(x, y, light);
    }
  }
}

// The squares' corners along one axis. If any overhangs the frame, all are shifted in together. Returns
// nothing if they cannot fit.
std::optional<std::array<int, 4>> corners_in_frame(const std::vector<double>& centres, int side,
                                                   int frame_length) {
  std::vector<double> starts = centres;
  for (double& start : starts) start -= (side - 1) / 2.0;
  const std::vector<int> rounded = rounded_alike(starts, 0);
  const auto [first, last] = std::ranges::minmax(rounded);
  if (last - first + side > frame_length) return std::nullopt;
  const int shift = std::clamp(0, -first, frame_length - side - last);
  std::array<int, 4> corners{};
  std::ranges::transform(rounded, corners.begin(), [&](int start) { return start + shift; });
  return corners;
}

// An even side may centre on the pupils better than an odd one, or the other way round.
void place_squares(const Image& image, FoundPupils& found) {
  std::vector<double> xs, ys;
  for (const Disc& disc : found.discs) {
    xs.push_back(disc.centre.real());
    ys.push_back(disc.centre.imag());
  }
  double least_misfit_px = std::numeric_limits<double>::max();
  int best_side = 0;
  for (int side = kSmallestPupilPx; side < found.diameter_px() + 1; ++side) {
    const auto x0 = corners_in_frame(xs, side, image.width);
    const auto y0 = corners_in_frame(ys, side, image.height);
    if (!x0 || !y0) break;
    Point off_centre(-(side - 1) / 2.0, -(side - 1) / 2.0);
    for (size_t at = 0; at < found.discs.size(); ++at)
      off_centre += (found.discs[at].centre - Point((*x0)[at], (*y0)[at])) / 4.0;
    const double misfit_px = std::abs(off_centre) + std::abs(side - found.diameter_px()) / 2;
    if (misfit_px >= least_misfit_px) continue;
    least_misfit_px = misfit_px;
    best_side = side;
    found.x0 = *x0;
    found.y0 = *y0;
  }
  if (best_side == 0) throw NoPattern("pupils that lie mostly outside the frame");
  found.valid = Image(best_side, best_side);
}

}  // namespace

double FoundPupils::diameter_px() const {
  return (discs[0].radius_px + discs[1].radius_px + discs[2].radius_px + discs[3].radius_px) / 2;
}

FoundPupils find_pupils(const Image& image, double min_light) {
  const Image cleaned = without_hot_pixels(image);
  // Even pupils that touch each other and the frame's edge leave a fifth of it dark.
  const double background = quantile(cleaned.values, 0.05);
  FoundPupils found{.discs = find_discs(cleaned, background)};
  place_squares(image, found);

  std::vector<double> lights;
  each_pupil_pixel(cleaned, found, [&](int, int, double light) { lights.push_back(light); });
  const double level = std::lerp(background, median(lights), min_light);
  each_pupil_pixel(cleaned, found,
                   [&](int x, int y, double light) { found.valid.at(x, y) = light >= level ? 1 : 0; });
  if (found.valid_pixels() == 0) throw NoPattern("no pixel of the pupils that is bright enough");
  return found;
}

}  // namespace aortc::calibration
