#include "pipeline/product/reference_products.hpp"

#include <algorithm>
#include <bit>

#include "base/same_bits.hpp"

namespace aortc {
namespace {

// Rounds to the 11 significant bits that a scaled float16 keeps, with ties to even.
float with_half_precision(float value) {
  constexpr uint32_t kDroppedBits = 13;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t raised = bits + (1U << (kDroppedBits - 1)) - 1 + (bits >> kDroppedBits & 1U);
  return std::bit_cast<float>(raised >> kDroppedBits << kDroppedBits);
}

template <class Stored>
std::vector<float> product_with_reference(const Array& matrix, const SensorParameters& sensor,
                                          Stored stored) {
  std::vector<float> product(matrix.shape[0]);
  if (std::ranges::all_of(sensor.reference, [](float value) { return value == 0; })) return product;
  const float* reference = sensor.reference.data();
  const size_t columns = sensor.slopes();
  for (size_t row = 0; row < product.size(); ++row) {
    const float* values = matrix.values.data() + row * matrix.shape[1] + sensor.layout.first_x;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t at = 0; at < columns; ++at) sum += double{stored(values[at])} * reference[at];
    product[row] = static_cast<float>(sum);
  }
  return product;
}

// The matrix is rounded as the engine's copy is, or the rounding of the reference's share would not cancel.
Array product_with_reference(const ControlParameters& control, const SensorParameters& sensor) {
  return Array::from({control.matrix.shape[0]},
                     control.precision == Precision::float16
                         ? product_with_reference(control.matrix, sensor,
                                                  [](float value) { return with_half_precision(value); })
                         : product_with_reference(control.matrix, sensor, std::identity()));
}

}  // namespace

std::vector<Array> ReferenceProducts::of(const Parameters& parameters) {
  entries_.resize(parameters.sensors.size());
  std::vector<Array> products(entries_.size());
  for (size_t at = 0; at < entries_.size() && parameters.can_close(); ++at) {
    const SensorParameters& sensor = parameters.sensors[at];
    if (!sensor.shares_light()) continue;
    Entry& entry = entries_[at];
    if (!have_same_bits(entry.reference, sensor.reference)) entry = {.reference = sensor.reference};
    entry.matrix.update(parameters.control.matrix,
                        [&] { entry.product = product_with_reference(parameters.control, sensor); });
    products[at] = entry.product;
  }
  return products;
}

}  // namespace aortc
