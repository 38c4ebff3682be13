#include "tests/contract/reference.hpp"

#include <algorithm>

namespace aortc::test {
namespace {

constexpr double kFaintestSharedFlux = 1e-18;

// Where the valid pixels lie in an area.
std::vector<size_t> valid_pixels(const Shape& shape, const Rectangle& area) {
  std::vector<size_t> positions;
  for (int y = 0; y < area.height; ++y) {
    for (int x = 0; x < area.width; ++x) {
      if (shape.valid.empty() || shape.valid[y * area.width + x] != 0)
        positions.push_back((area.y0 + y) * shape.width + area.x0 + x);
    }
  }
  return positions;
}

std::vector<size_t> valid_pixels(const Shape& shape) {
  return valid_pixels(shape, {0, 0, shape.width, shape.height});
}

// Adds a term of a sum.
void add_term(Expected& sum, double term) {
  sum.value += term;
  sum.tolerance += kTolerance * std::abs(term);
}

Expected quotient(Expected above, Expected below) {
  const double value = above.value / below.value;
  return {value, (above.tolerance + std::abs(value) * below.tolerance) / below.value};
}

Expected less_reference(Expected measured, double reference, double weight = 1) {
  if (std::isnan(measured.value)) return {0, measured.tolerance};
  if (weight == 0) return {};
  return {weight * (measured.value - reference),
          weight * (measured.tolerance + kRounding * (std::abs(measured.value) + std::abs(reference)))};
}

// Records a flux, and says whether it is lit.
bool report_flux(const Sensor& sensor, Expected flux, Measurement& result, double faintest = 0) {
  const bool fits = fits_float32(flux.value);
  result.flux.push_back(fits ? flux : Expected{});
  const bool lit = fits && flux.value > std::max<double>(sensor.min_flux, faintest);
  result.lit += lit ? 1 : 0;
  return lit;
}

void report_pair(const Sensor& sensor, size_t pair, const std::array<Expected, 2>& measured, double weight,
                 Measurement& result) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const size_t at = sensor.shape.interleaved ? 2 * pair + axis : pair + axis * result.slopes.size() / 2;
    result.slopes[at] = less_reference(measured[axis], sensor.reference[at], weight);
  }
}

void measure_spots(const Sensor& sensor, const Frame& frame, Measurement& result) {
  const auto boxes = boxes_of(sensor.shape);
  for (size_t box = 0; box < boxes.size(); ++box) {
    const ExpectedSpot spot = expected_spot(sensor, frame, boxes[box], sensor.thresholds[box]);
    if (report_flux(sensor, spot.flux, result))
      report_pair(sensor, box, spot.position, sensor.box_weights[box], result);
  }
}

void measure_pyramid(const Sensor& sensor, const Frame& frame, Measurement& result) {
  const Shape& shape = sensor.shape;
  const size_t count = result.slopes.size() / 2;
  std::vector<Expected> light(count);
  std::vector<std::array<Expected, 2>> differences(count);
  Expected mean;
  for (size_t pupil = 0; pupil < 4; ++pupil) {
    const auto positions = valid_pixels(shape, shape.pupils[pupil]);
    for (size_t at = 0; at < count; ++at) {
      const double pixel = pixel_at(sensor, frame, positions[at]);
      add_term(light[at], pixel);
      add_term(mean, pixel / static_cast<double>(count));
      add_term(differences[at][0], pupil % 2 == 1 ? pixel : -pixel);
      add_term(differences[at][1], pupil >= 2 ? pixel : -pixel);
    }
  }
  if (!shape.per_pixel && !report_flux(sensor, mean, result, kFaintestSharedFlux)) return;
  for (size_t at = 0; at < count; ++at) {
    if (shape.per_pixel && !report_flux(sensor, light[at], result)) continue;
    const Expected flux = shape.per_pixel ? light[at] : mean;
    report_pair(sensor, at, {quotient(differences[at][0], flux), quotient(differences[at][1], flux)}, 1,
                result);
  }
}

void measure_intensities(const Sensor& sensor, const Frame& frame, Measurement& result) {
  const auto positions = valid_pixels(sensor.shape);
  Expected flux;
  for (const size_t position : positions) add_term(flux, pixel_at(sensor, frame, position));
  if (!report_flux(sensor, flux, result, kFaintestSharedFlux)) return;
  for (size_t at = 0; at < positions.size(); ++at) {
    result.slopes[at] =
        less_reference(quotient({pixel_at(sensor, frame, positions[at]), 0}, flux), sensor.reference[at]);
  }
}

void measure_vector(const Sensor& sensor, const Frame& frame, Measurement& result) {
  result.flux = {{1, 0}};
  result.lit = 1;
  const auto positions = valid_pixels(sensor.shape);
  for (size_t at = 0; at < positions.size(); ++at) {
    const double value = frame[positions[at]];
    if (!fits_float32(value) || sensor.bad_pixels[positions[at]] != 0) continue;
    result.slopes[at] = less_reference({value, kRounding * std::abs(value)}, sensor.reference[at]);
  }
}

}  // namespace

std::vector<Rectangle> boxes_of(const Shape& shape) {
  if (!shape.grid) return shape.table;
  const Grid& grid = *shape.grid;
  std::vector<Rectangle> boxes;
  for (int row = 0; row < grid.count[1]; ++row) {
    for (int column = 0; column < grid.count[0]; ++column) {
      if (!grid.valid.empty() && grid.valid[row * grid.count[0] + column] == 0) continue;
      boxes.push_back({static_cast<int>(std::floor(grid.origin[0] + column * grid.pitch[0] + 0.5)),
                       static_cast<int>(std::floor(grid.origin[1] + row * grid.pitch[1] + 0.5)), grid.size[0],
                       grid.size[1]});
    }
  }
  return boxes;
}

size_t slopes_of(const Shape& shape) {
  if (shape.has_boxes()) return 2 * boxes_of(shape).size();
  return shape.type == "pyramid" ? 2 * valid_pixels(shape, shape.pupils[0]).size()
                                 : valid_pixels(shape).size();
}

double pixel_at(const Sensor& sensor, const Frame& frame, size_t at) {
  const double pixel = (frame[at] - sensor.dark[at]) * sensor.flat[at];
  return fits_float32(pixel) && sensor.bad_pixels[at] == 0 ? pixel : 0;
}

Measurement expected_measurement(const Sensor& sensor, const Frame& frame, bool absent) {
  Measurement result{.slopes = std::vector<Expected>(sensor.reference.size())};
  const std::string& type = sensor.shape.type;
  if (type == "shack_hartmann") measure_spots(sensor, frame, result);
  if (type == "pyramid") measure_pyramid(sensor, frame, result);
  if (type == "intensities") measure_intensities(sensor, frame, result);
  if (type == "vector") measure_vector(sensor, frame, result);
  if (absent) return {std::vector<Expected>(result.slopes.size()), std::vector<Expected>(result.flux.size())};
  return result;
}

Array stored_matrix(const Scenario& scenario) {
  const Array& matrix = scenario.law.matrix;
  if (scenario.law.precision == Precision::float32) return matrix;
  constexpr int kSignificantBits = 11;
  std::vector<float> values(matrix.values.begin(), matrix.values.end());
  for (size_t at = 0; at < values.size(); ++at) {
    if (at % matrix.shape[1] >= scenario.slopes()) continue;
    int exponent = 0;
    const double fraction = std::frexp(double{values[at]}, &exponent);
    values[at] = static_cast<float>(
        std::ldexp(std::nearbyint(std::ldexp(fraction, kSignificantBits)), exponent - kSignificantBits));
  }
  return Array::from(matrix.shape, std::move(values));
}

std::vector<Expected> expected_products(const Array& matrix, std::span<const Expected> vector) {
  std::vector<Expected> products(matrix.values.empty() ? 0 : matrix.shape[0]);
  const float* element = matrix.values.data();
  for (Expected& product : products) {
    for (const Expected& factor : vector) {
      add_term(product, *element * factor.value);
      product.tolerance += std::abs(*element++) * factor.tolerance;
    }
    if (!fits_float32(product.value)) product.value = std::nan("");
  }
  return products;
}

std::vector<Expected> expected_correction(const Law& law, std::span<const float> products,
                                          std::span<const float> carry) {
  std::vector<Expected> outputs;
  for (size_t at = 0; at < law.shape.outputs; ++at) {
    const double change = double{law.gain[at]} * products[at];
    const double value = carry[at] - change;
    const double limit = law.limit[at];
    outputs.push_back({fits_float32(value) ? std::clamp(value, -limit, limit) : std::nan(""),
                       kRounding * (std::abs(carry[at]) + std::abs(change))});
  }
  return law.shape.mapped > 0 ? expected_products(law.modes_to_commands, outputs) : outputs;
}

}  // namespace aortc::test
