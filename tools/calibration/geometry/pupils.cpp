#include "tools/calibration/geometry/pupils.hpp"

#include <cmath>

namespace aortc::calibration {
namespace {

// Calls `visit` with the place and light of each pixel of the square that is within the rim, and that each
// pupil has in the frame and to itself.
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
        usable = image.holds(column, row) && &*nearest == &found.discs[pupil];
        if (!usable) break;
        from_centre += (Point(column, row) - nearest->centre) / 4.0;
        light += image.at(column, row) / 4.0;
      }
      if (usable && 2 * std::abs(from_centre) <= found.diameter_px()) visit(x, y, light);
    }
  }
}

// Cuts the squares down to the valid pixels, and keeps them inside the frame.
void tighten(const Image& image, FoundPupils& found) {
  const Image& loose = found.valid;
  int left = loose.width, right = -1, top = loose.height, bottom = -1;
  for (int y = 0; y < loose.height; ++y) {
    for (int x = 0; x < loose.width; ++x) {
      if (loose.at(x, y) == 0) continue;
      left = std::min(left, x);
      right = std::max(right, x);
      top = std::min(top, y);
      bottom = std::max(bottom, y);
    }
  }
  const auto [first_x, last_x] = std::ranges::minmax(found.x0);
  const auto [first_y, last_y] = std::ranges::minmax(found.y0);
  const int side = std::min({std::max(right - left, bottom - top) + 1, image.width - (last_x - first_x),
                             image.height - (last_y - first_y)});
  if (right < 0 || side < 1) throw NoPattern("no pixel of the pupils that is bright enough");
  left = std::clamp(left, -first_x, image.width - side - last_x);
  top = std::clamp(top, -first_y, image.height - side - last_y);

  Image tight(side, side);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x)
      tight.at(x, y) = loose.holds(left + x, top + y) ? loose.at(left + x, top + y) : 0;
  }
  for (int& x0 : found.x0) x0 += left;
  for (int& y0 : found.y0) y0 += top;
  found.valid = std::move(tight);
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

  const int side = static_cast<int>(found.diameter_px()) + 4;
  std::vector<double> lefts, tops;
  for (const Disc& disc : found.discs) {
    lefts.push_back(disc.centre.real() - (side - 1) / 2.0);
    tops.push_back(disc.centre.imag() - (side - 1) / 2.0);
  }
  std::ranges::copy(rounded_alike(lefts), found.x0.begin());
  std::ranges::copy(rounded_alike(tops), found.y0.begin());
  found.valid = Image(side, side);

  std::vector<double> lights;
  each_pupil_pixel(cleaned, found, [&](int, int, double light) { lights.push_back(light); });
  const double level = std::lerp(background, quantile(lights, 0.5), min_light);
  each_pupil_pixel(cleaned, found,
                   [&](int x, int y, double light) { found.valid.at(x, y) = light >= level ? 1 : 0; });
  tighten(image, found);
  return found;
}

}  // namespace aortc::calibration
