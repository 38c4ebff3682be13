#include "calibration/geometry/discs.hpp"

#include <cmath>
#include <numbers>

namespace aortc::calibration {
namespace {

constexpr int kRays = 120;

[[noreturn]] void no_pupils() { throw NoPattern("no four pupils"); }

Point ray_direction(int ray) { return std::polar(1.0, 2 * std::numbers::pi * ray / kRays); }

// Otsu's threshold: the level that best splits the values into two classes.
float otsu_threshold(std::vector<float> values) {
  if (values.size() < 2) no_pupils();
  std::ranges::sort(values);
  // A few very bright pixels would otherwise make a class of their own.
  const float ceiling = values[values.size() - 1 - values.size() / 200];
  double total = 0;
  for (float& value : values) total += value = std::min(value, ceiling);
  const auto count = static_cast<double>(values.size());
  double below = 0, best = 0;
  float level = ceiling;
  for (size_t at = 0; at + 1 < values.size(); ++at) {
    below += values[at];
    const auto lower = static_cast<double>(at + 1);
    const double apart = (total - below) / (count - lower) - below / lower;
    const double merit = lower * (count - lower) * apart * apart;
    if (merit <= best) continue;
    best = merit;
    level = (values[at] + values[at + 1]) / 2;
  }
  return level;
}

// The disc around the bright pixels in one part of the frame.
template <class Inside>
Disc around_light(const Image& image, const Inside& inside) {
  const auto each_pixel = [&](const auto& visit) {
    for (int y = 0; y < image.height; ++y) {
      for (int x = 0; x < image.width; ++x) {
        if (inside(Point(x, y))) visit(x, y);
      }
    }
  };
  std::vector<float> values;
  each_pixel([&](int x, int y) { values.push_back(image.at(x, y)); });
  const float level = otsu_threshold(std::move(values));
  std::vector<float> columns, rows;
  each_pixel([&](int x, int y) {
    if (image.at(x, y) <= level) return;
    columns.push_back(static_cast<float>(x));
    rows.push_back(static_cast<float>(y));
  });
  // Uneven light moves these bounds less than it would a centroid.
  const Point low(quantile(columns, 0.02), quantile(rows, 0.02));
  const Point high(quantile(columns, 0.98), quantile(rows, 0.98));
  constexpr double kSpanInRadii = 1.8;
  return {(low + high) / 2.0, ((high - low).real() + (high - low).imag()) / (2 * kSpanInRadii)};
}

// The directions in which no other pupil is so close that its light would shift the rim.
std::vector<Point> clear_directions(const Discs& discs, const Disc& disc) {
  constexpr double kClearancePx = 2;
  std::vector<Point> directions;
  for (int ray = 0; ray < kRays; ++ray) {
    const Point rim = disc.centre + disc.radius_px * ray_direction(ray);
    const bool crowded = std::ranges::any_of(discs, [&](const Disc& other) {
      return &other != &disc && std::abs(rim - other.centre) < other.radius_px + kClearancePx;
    });
    if (!crowded) directions.push_back(ray_direction(ray));
  }
  return directions;
}

// Where the light falls most steeply in each direction, within `range` of the rim in radii.
std::vector<Point> rim_points(const Image& image, const Disc& disc, const std::vector<Point>& directions,
                              double range, double background) {
  const double span_px = std::max(0.75, 0.02 * disc.radius_px);
  const double range_px = std::max(1.5, range * disc.radius_px);
  std::vector<Point> points;
  for (const Point direction : directions) {
    const auto along = [&](double radius_px) { return disc.centre + radius_px * direction; };
    constexpr int kSteps = 40;
    double steepest = 0;
    int found = -kSteps;
    for (int step = -kSteps; step <= kSteps; ++step) {
      const double radius_px = disc.radius_px + range_px * step / kSteps;
      double fall = 0;
      for (const double half_px : {span_px, span_px / 2}) {
        fall += image.sample(along(radius_px - half_px), background) -
                image.sample(along(radius_px + half_px), background);
      }
      if (fall <= steepest) continue;
      steepest = fall;
      found = step;
    }
    if (std::abs(found) < kSteps) points.push_back(along(disc.radius_px + range_px * found / kSteps));
  }
  return points;
}

// Least squares that gives little weight to points far off the circle, as at a spider.
Disc fit_circle(const std::vector<Point>& points, Disc disc) {
  for (int pass = 0; pass < 50 && !points.empty(); ++pass) {
    std::vector<double> errors_px;
    errors_px.reserve(points.size());
    for (const Point point : points)
      errors_px.push_back(std::abs(std::abs(point - disc.centre) - disc.radius_px));
    const double usual_px = std::max(0.1, 1.5 * median(errors_px));
    double weights = 0, growth_px = 0;
    Point shift;
    for (const Point point : points) {
      const double error_px = std::abs(point - disc.centre) - disc.radius_px;
      const double weight = 1 / (1 + std::pow(error_px / usual_px, 4));
      weights += weight;
      growth_px += weight * error_px;
      shift += weight * error_px * std::polar(1.0, std::arg(point - disc.centre));
    }
    disc = {disc.centre + shift / weights, disc.radius_px + growth_px / weights};
  }
  return disc;
}

// Tells a pupil from a patch of spots: only a pupil is lit nearly everywhere in its outer part.
bool is_filled(const Image& image, const Disc& disc, double background) {
  std::vector<double> light;
  for (int ray = 0; ray < kRays; ++ray) {
    for (const double part : {0.6, 0.7, 0.8})
      light.push_back(image.sample(disc.centre + part * disc.radius_px * ray_direction(ray), background));
  }
  return quantile(light, 0.25) - background > 0.3 * (quantile(light, 0.9) - background);
}

bool is_round(const Disc& disc, const std::vector<Point>& rim, size_t directions) {
  const size_t on_circle = std::ranges::count_if(rim, [&](Point point) {
    return std::abs(std::abs(point - disc.centre) - disc.radius_px) < 0.3 + 0.025 * disc.radius_px;
  });
  return on_circle >= kRays / 3 && 3 * on_circle >= 2 * directions;
}

void fit_rims(const Image& image, Discs& discs, double background) {
  bool all_round = true;
  for (const double range : {0.35, 0.2, 0.15}) {
    all_round = true;
    for (Disc& disc : discs) {
      const std::vector<Point> directions = clear_directions(discs, disc);
      const std::vector<Point> rim = rim_points(image, disc, directions, range, background);
      disc = fit_circle(rim, disc);
      all_round = all_round && is_round(disc, rim, directions.size());
    }
  }
  if (!all_round) no_pupils();
}

void require_alike_and_apart(const Discs& discs) {
  const double radius_px = discs[0].radius_px;
  for (size_t at = 0; at < discs.size(); ++at) {
    if (std::abs(discs[at].radius_px - radius_px) > 0.15 * radius_px) no_pupils();
    for (size_t other = 0; other < at; ++other) {
      if (std::abs(discs[at].centre - discs[other].centre) < 1.8 * radius_px) no_pupils();
    }
  }
  if (std::abs(discs[0].centre + discs[3].centre - discs[1].centre - discs[2].centre) > 0.5 * radius_px)
    no_pupils();
}

}  // namespace

Discs find_discs(const Image& image, double background) {
  // A small copy will do for a first guess, and has less noise.
  const int factor = 1 + std::min(image.width, image.height) / 512;
  const Image small = blurred(binned(image, factor), 0.7);
  Point middle = around_light(small, [](Point) { return true; }).centre;
  Discs discs;
  for (int pass = 0; pass < 3; ++pass) {
    for (size_t at = 0; at < discs.size(); ++at) {
      discs[at] = around_light(small, [&](Point pixel) {
        return (pixel.real() > middle.real()) == (at % 2 == 1) && (pixel.imag() > middle.imag()) == (at >= 2);
      });
    }
    middle = (discs[0].centre + discs[1].centre + discs[2].centre + discs[3].centre) / 4.0;
  }
  for (Disc& disc : discs) {
    const Point centre = (disc.centre + Point(0.5, 0.5)) * static_cast<double>(factor) - Point(0.5, 0.5);
    disc = {centre, disc.radius_px * factor};
  }
  fit_rims(image, discs, background);
  for (const Disc& disc : discs) {
    if (2 * disc.radius_px < kSmallestPupilPx - 0.5 || !is_filled(image, disc, background)) no_pupils();
  }
  require_alike_and_apart(discs);
  return discs;
}

}  // namespace aortc::calibration
