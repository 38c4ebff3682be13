#include "calibration/geometry/image.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace aortc::calibration {
namespace {

// A spot whose full width at half maximum is 1.2 pixels stays below this.
constexpr float kHotPixelContrast = 8;

// Reflects about the frame's edge.
int reflected(int position, int size) {
  if (position < 0) position = -1 - position;
  if (position >= size) position = 2 * size - 1 - position;
  return std::clamp(position, 0, size - 1);
}

std::vector<float> gaussian_kernel(double sigma_px) {
  const int reach = static_cast<int>(std::ceil(3 * sigma_px));
  std::vector<float> kernel;
  for (int offset = -reach; offset <= reach; ++offset)
    kernel.push_back(static_cast<float>(std::exp(-offset * offset / (2 * sigma_px * sigma_px))));
  const float sum = std::accumulate(kernel.begin(), kernel.end(), 0.0F);
  for (float& weight : kernel) weight /= sum;
  return kernel;
}

}  // namespace

double Image::sample(Point where, double outside) const {
  const int x = static_cast<int>(std::floor(where.real()));
  const int y = static_cast<int>(std::floor(where.imag()));
  const auto pixel = [&](int column, int row) { return holds(column, row) ? at(column, row) : outside; };
  const auto along = [&](int row) { return std::lerp(pixel(x, row), pixel(x + 1, row), where.real() - x); };
  return std::lerp(along(y), along(y + 1), where.imag() - y);
}

Image normalised(Image image) {
  std::vector<float> finite = image.values;
  std::erase_if(finite, [](float value) { return !std::isfinite(value); });
  const double middle = median(finite);
  double largest = 0;
  for (const float value : finite) largest = std::max(largest, std::abs(value - middle));
  for (float& value : image.values)
    value = std::isfinite(value) && largest > 0 ? static_cast<float>((value - middle) / largest) : 0;
  return image;
}

Image without_hot_pixels(const Image& image) {
  Image cleaned = image;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      std::array<float, 8> around{};
      size_t count = 0;
      for (int row = y - 1; row <= y + 1; ++row) {
        for (int column = x - 1; column <= x + 1; ++column) {
          if (column == x && row == y) continue;
          around[count++] = image.at(image.holds(column, y) ? column : reflected(2 * x - column, image.width),
                                     image.holds(x, row) ? row : reflected(2 * y - row, image.height));
        }
      }
      const float value = image.at(x, y);
      if (std::ranges::count_if(around, [&](float other) { return other >= value; }) > 1) continue;
      std::ranges::sort(around);
      const float dim = around[1];
      const float bright = around[6];
      if (value - dim > kHotPixelContrast * (bright - dim)) cleaned.at(x, y) = bright;
    }
  }
  return cleaned;
}

Image binned(const Image& image, int factor) {
  Image small(image.width / factor, image.height / factor);
  const float share = 1.0F / static_cast<float>(factor * factor);
  for (int y = 0; y < small.height * factor; ++y) {
    for (int x = 0; x < small.width; ++x) {
      float sum = 0;
      for (int part = 0; part < factor; ++part) sum += image.at(x * factor + part, y);
      small.at(x, y / factor) += share * sum;
    }
  }
  return small;
}

Image blurred(const Image& image, double sigma_px) {
  const std::vector<float> kernel = gaussian_kernel(sigma_px);
  const int taps = static_cast<int>(kernel.size());
  const int reach = taps / 2;
  Image result(image.width, image.height);
  std::vector<float> row(image.width + 2 * reach);
  for (int y = 0; y < image.height; ++y) {
    std::ranges::fill(row, 0.0F);
    for (int tap = 0; tap < taps; ++tap) {
      const int source = reflected(y + tap - reach, image.height);
      for (int x = 0; x < image.width; ++x) row[reach + x] += kernel[tap] * image.at(x, source);
    }
    for (int offset = 1; offset <= reach; ++offset) {
      for (const int x : {-offset, image.width - 1 + offset})
        row[reach + x] = row[reach + reflected(x, image.width)];
    }
    for (int tap = 0; tap < taps; ++tap) {
      for (int x = 0; x < image.width; ++x) result.at(x, y) += kernel[tap] * row[x + tap];
    }
  }
  return result;
}

std::vector<int> rounded_alike(const std::vector<double>& positions, double least_agreement) {
  constexpr double kTurn = 2 * std::numbers::pi;
  Point phases;
  for (const double position : positions) phases += std::polar(1.0, kTurn * position);
  const bool alike = std::abs(phases) >= least_agreement * static_cast<double>(positions.size());
  double fraction = alike ? std::arg(phases) / kTurn : 0;
  if (fraction < -0.45) fraction += 1;  // so that noise does not decide which way a half goes
  std::vector<int> rounded;
  rounded.reserve(positions.size());
  for (const double position : positions)
    rounded.push_back(static_cast<int>(std::lround(position - fraction)));
  return rounded;
}

}  // namespace aortc::calibration
