#include "tools/calibration/geometry/pupils.hpp"

#include <cmath>
#include <optional>

namespace aortc::calibration {
namespace {

// Calls `visit` with the place and light of each pixel of the square that is within the rim, and that each
// pupil has to itself.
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

// Along one axis: squares that overhang the frame move in together, if they can.
std::optional<std::array<int, 4>> corners_in_frame(const std::vector<double>& centres, int side,
                                                   int frame_length) {
  std::vector<double> starts = centres;
  for (double& start : starts) start -= (side - 1) / 2.0;
  const std::vector<int> rounded = rounded_alike(starts);
  const auto [first, last] = std::ranges::minmax(rounded);
  if (last - first + side > frame_length) return std::nullopt;
  const int shift = std::clamp(0, -first, frame_length - side - last);
  std::array<int, 4> corners{};
  std::ranges::transform(rounded, corners.begin(), [&](int start) { return start + shift; });
  return corners;
}

void place_squares(const Image& image, FoundPupils& found) {
  std::vector<double> xs, ys;
  for (const Disc& disc : found.discs) {
    xs.push_back(disc.centre.real());
    ys.push_back(disc.centre.imag());
  }
  for (int side = static_cast<int>(std::lround(found.diameter_px())); side >= kSmallestPupilPx; --side) {
    const auto x0 = corners_in_frame(xs, side, image.width);
    const auto y0 = corners_in_frame(ys, side, image.height);
    if (!x0 || !y0) continue;
    found.x0 = *x0;
    found.y0 = *y0;
    found.valid = Image(side, side);
    return;
  }
  throw NoPattern("pupils that lie mostly outside the frame");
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
  const double level = std::lerp(background, quantile(lights, 0.5), min_light);
  each_pupil_pixel(cleaned, found,
                   [&](int x, int y, double light) { found.valid.at(x, y) = light >= level ? 1 : 0; });
  if (found.valid_pixels() == 0) throw NoPattern("no pixel of the pupils that is bright enough");
  return found;
}

}  // namespace aortc::calibration
