// The Shack-Hartmann methods in float64.
#include <algorithm>
#include <functional>
#include <numeric>

#include "tests/contract/reference.hpp"

namespace aortc::test {
namespace {

// Values over one box, row by row.
using Patch = std::vector<double>;

template <class Value>
Patch patch_of(const Rectangle& box, Value value) {
  Patch patch;
  for (int y = 0; y < box.height; ++y) {
    for (int x = 0; x < box.width; ++x) patch.push_back(value(x, y));
  }
  return patch;
}

Patch picture_in(const Array& picture, const Shape& shape, const Rectangle& box) {
  if (picture.values.size() != shape.pixels()) return {picture.values.begin(), picture.values.end()};
  return patch_of(box, [&](int x, int y) { return picture.values[(box.y0 + y) * shape.width + box.x0 + x]; });
}

double total_of(const Patch& patch) { return std::accumulate(patch.begin(), patch.end(), 0.0); }

Patch weights_in(const Sensor& sensor, const Frame& frame, const Rectangle& box, double threshold) {
  const bool ranked = sensor.shape.method == "brightest";
  // No frame can keep clear of a threshold that is drawn from its own pixels, so those are rounded first.
  const bool rounded = ranked || sensor.peak_fraction > 0;
  Patch pixels = patch_of(box, [&](int x, int y) -> double {
    const size_t at = (box.y0 + y) * sensor.shape.width + box.x0 + x;
    const double pixel = pixel_at(sensor, frame, at);
    return rounded && pixel != 0 ? (static_cast<float>(frame[at]) - sensor.dark[at]) * sensor.flat[at]
                                 : pixel;
  });
  threshold =
      std::max<double>(threshold, sensor.peak_fraction * static_cast<float>(std::ranges::max(pixels)));
  if (ranked) {
    Patch sorted = pixels;
    std::ranges::sort(sorted, std::greater{});
    threshold = std::max(threshold, sorted[sensor.brightest]);
  }
  for (double& pixel : pixels) pixel = pixel <= threshold ? 0 : sensor.subtract ? pixel - threshold : pixel;
  return pixels;
}

std::array<Expected, 2> filtered(const Patch& weights, const std::array<Patch, 2>& filters,
                                 std::array<int, 2> scales) {
  std::array<Expected, 2> position;
  for (size_t axis = 0; axis < 2; ++axis) {
    position[axis] = {
        std::inner_product(weights.begin(), weights.end(), filters[axis].begin(), 0.0) / total_of(weights),
        kTolerance * scales[axis]};
  }
  return position;
}

Expected refined(int shift, double before, double peak, double after, double error) {
  const double bend = 2 * peak - before - after;
  if (std::abs(bend) < 8 * error) return {static_cast<double>(shift), 0.5};
  if (bend < 0) return {static_cast<double>(shift), 0};
  return {shift + std::clamp((after - before) / (2 * bend), -0.5, 0.5), kTolerance + 6 * error / bend};
}

std::array<Expected, 2> correlated(const Patch& weights, Patch image, const Rectangle& box, int search) {
  const double mean = total_of(image) / static_cast<double>(image.size());
  double largest = 0;
  for (double& value : image) largest = std::max(largest, std::abs(value -= mean));
  const auto correlation = [&](int shift_x, int shift_y) {
    double sum = 0;
    for (int y = 0; y < box.height; ++y) {
      const int row = (y + shift_y + box.height) % box.height * box.width;
      for (int x = 0; x < box.width; ++x)
        sum += weights[row + (x + shift_x + box.width) % box.width] * image[y * box.width + x];
    }
    return sum;
  };

  std::vector<std::pair<double, std::array<int, 2>>> ranking;
  for (int y = -search; y <= search; ++y) {
    for (int x = -search; x <= search; ++x) ranking.push_back({correlation(x, y), {x, y}});
  }
  std::ranges::sort(ranking, std::greater{});
  const auto [peak, shift] = ranking[0];
  const auto [x, y] = shift;
  const double least_peak = 1e-5 * total_of(weights) * largest;
  const double error = least_peak / 5;
  if (peak < least_peak - error) return {{{std::nan(""), 0}, {std::nan(""), 0}}};
  // Rounding may rightly choose either side of a near tie.
  if (peak < least_peak + error || peak - ranking[1].first < 2 * error)
    return {{{0, HUGE_VAL}, {0, HUGE_VAL}}};
  return {refined(x, correlation(x - 1, y), peak, correlation(x + 1, y), error),
          refined(y, correlation(x, y - 1), peak, correlation(x, y + 1), error)};
}

}  // namespace

ExpectedSpot expected_spot(const Sensor& sensor, const Frame& frame, const Rectangle& box, double threshold) {
  const std::string& method = sensor.shape.method;
  const auto picture = [&](size_t number) { return picture_in(sensor.pictures[number], sensor.shape, box); };
  Patch weights = weights_in(sensor, frame, box, threshold);
  if (method == "weighted_cog")
    std::ranges::transform(weights, picture(0), weights.begin(), std::multiplies{});
  // Equal terms all round the same way, so a tall box may lose half a unit in the last place at each row.
  const double flux_tolerance = kTolerance + box.height * (FLT_EPSILON / 2.0);
  const Expected flux{total_of(weights), flux_tolerance * total_of(weights)};

  if (method == "correlation") return {flux, correlated(weights, picture(0), box, sensor.search)};
  if (method == "matched_filter") return {flux, filtered(weights, {picture(0), picture(1)}, {3, 3})};
  return {flux, filtered(weights,
                         {patch_of(box, [&](int x, int) { return x - (box.width - 1) / 2.0; }),
                          patch_of(box, [&](int, int y) { return y - (box.height - 1) / 2.0; })},
                         {box.width, box.height})};
}

}  // namespace aortc::test
