// A float image, and the filters that the searches for spots and for pupils share.
#pragma once

#include <algorithm>
#include <complex>
#include <stdexcept>
#include <vector>

#include "base/array.hpp"
#include "base/quantile.hpp"

namespace aortc::calibration {

// x + iy in pixels, with whole numbers at pixel centres.
using Point = std::complex<double>;

// A frame does not show what was looked for. The text says what it shows instead.
struct NoPattern : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Image {
  Image(int columns, int rows) : width(columns), height(rows), values(static_cast<size_t>(columns) * rows) {}

  float& at(int x, int y) { return values[static_cast<size_t>(y) * width + x]; }
  float at(int x, int y) const { return values[static_cast<size_t>(y) * width + x]; }
  bool holds(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }
  // Interpolates between pixels, and takes those beyond the edge as `outside`.
  double sample(Point where, double outside) const;

  int width, height;
  std::vector<float> values;
};

// Shifts the median to 0 and scales the values to lie within -1 and 1. Values that are not finite become 0.
Image normalised(Image image);
// Lowers each pixel, or pair of pixels, that stands far above its neighbours.
Image without_hot_pixels(const Image& image);
// Means of `factor` x `factor` pixels.
Image binned(const Image& image, int factor);
Image blurred(const Image& image, double sigma_px);

// Rounds to whole pixels after subtracting the positions' common fraction, so that their spacing is kept even
// when that fraction is near a half. If the fractions agree less than `least_agreement` (0 to 1), it rounds
// each position as it is.
std::vector<int> rounded_alike(const std::vector<double>& positions, double least_agreement);

}  // namespace aortc::calibration
