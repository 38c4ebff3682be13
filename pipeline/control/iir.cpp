#include "pipeline/control/iir.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "config/settings.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {
namespace {

// The array holds one list of taps for all outputs, or a row for each.
std::vector<double> taps_of(const Array& array, size_t output) {
  const size_t taps = array.shape.back();
  const auto row = array.values.subspan(array.values.size() == taps ? 0 : output * taps, taps);
  return {row.begin(), row.end()};
}

Array checked_taps(const Settings& settings, std::string_view key, size_t outputs, size_t most_taps) {
  // A column with a value for each output gives each of them one tap. Any other vector is a list of taps.
  const auto tap_count = [&](const ArrayShape& shape) {
    const bool is_list = squeezed(shape).size() <= 1 && !(shape.back() == 1 && value_count(shape) == outputs);
    return is_list ? value_count(shape) : column_count(shape, outputs).value_or(SIZE_MAX);
  };
  Array array = settings.array(
      key, {[&](const ArrayShape& shape) { return tap_count(shape) <= most_taps; },
            fmt::format("(taps,) or ({}, taps) as (outputs, taps), with at most {} taps", outputs, most_taps),
            outputs * most_taps});
  const size_t taps = tap_count(array.shape);
  array.shape = {array.values.size() / taps, taps};
  return array;
}

constexpr FilterKeys kOperatorKeys{"controller.numerator", "controller.denominator"};

void add_iir_taps(const Settings& settings, ControlParameters& control) {
  FilterKeys keys = kOperatorKeys;
  keys.must_be_stable = !settings.flag("controller.allow_unstable");
  set_filter_taps(settings, keys, control);
}

std::vector<TransferFunction> iir_transfer_functions(const Settings& settings, std::span<const float> gains) {
  return filter_functions(settings, kOperatorKeys, gains);
}

std::string iir_details(const ControlParameters& control) {
  return fmt::format("of order {}", control.filter.order);
}

}  // namespace

bool roots_within_unit_circle(std::vector<double> polynomial) {
  // Rounding moves a root at 1 far if others lie near it, so those are divided out first.
  while (polynomial.size() > 1) {
    double size = 0;
    for (const double coefficient : polynomial) size += std::abs(coefficient);
    if (std::abs(std::reduce(polynomial.begin(), polynomial.end())) > 0x1p-24 * size) break;
    std::partial_sum(polynomial.begin(), polynomial.end(), polynomial.begin());
    polynomial.pop_back();
  }
  for (size_t at = 0; at < polynomial.size(); ++at) polynomial[at] /= std::pow(1 + kPoleTolerance, at);
  // The Schur-Cohn test.
  for (; polynomial.size() > 1; polynomial.pop_back()) {
    const double reflection = polynomial.back() / polynomial.front();
    if (!(std::abs(reflection) < 1)) return false;
    const std::vector reversed(polynomial.rbegin(), polynomial.rend());
    for (size_t at = 0; at < polynomial.size(); ++at) polynomial[at] -= reflection * reversed[at];
  }
  return true;
}

void set_filter_taps(const Settings& settings, const FilterKeys& keys, ControlParameters& control) {
  const size_t outputs = control.outputs();
  const Array numerators = checked_taps(settings, keys.numerator, outputs, keys.highest_order + 1);
  const Array denominators = checked_taps(settings, keys.denominator, outputs, keys.highest_order + 1);
  FilterTaps& filter = control.filter = {};
  filter.order = std::max(numerators.shape.back(), denominators.shape.back()) - 1;
  filter.output_taps.resize(filter.order * outputs);
  filter.input_taps.resize(numerators.shape.back() > 1 ? filter.order * outputs : 0);
  for (size_t at = 0; at < outputs; ++at) {
    const auto b = taps_of(numerators, at);
    const auto a = taps_of(denominators, at);
    if (a[0] == 0)
      settings.fail(keys.denominator, fmt::format("found a0 = 0 at output {}, expected any other value", at));
    if (keys.must_be_stable && !roots_within_unit_circle(a)) {
      settings.fail(keys.denominator,
                    fmt::format("found a pole outside the unit circle at output {}, expected a stable filter "
                                "or controller.allow_unstable: true",
                                at));
    }
    for (size_t tap = 1; tap < a.size(); ++tap)
      filter.output_taps[(tap - 1) * outputs + at] = static_cast<float>(-a[tap] / a[0]);
    for (size_t tap = 1; tap < b.size(); ++tap)
      filter.input_taps[(tap - 1) * outputs + at] = static_cast<float>(-control.gain[at] * b[tap] / a[0]);
    control.gain[at] = static_cast<float>(control.gain[at] * b[0] / a[0]);
  }
  if (!all_finite(control.gain) || !all_finite(filter.output_taps) || !all_finite(filter.input_taps)) {
    settings.fail(keys.numerator,
                  "found taps beyond float32 once scaled by controller.gain and a0 of "
                  "controller.denominator, expected smaller ones");
  }
}

std::vector<TransferFunction> filter_functions(const Settings& settings, const FilterKeys& keys,
                                               std::span<const float> gains) {
  const Array numerators = checked_taps(settings, keys.numerator, gains.size(), keys.highest_order + 1);
  const Array denominators = checked_taps(settings, keys.denominator, gains.size(), keys.highest_order + 1);
  std::vector<TransferFunction> functions(gains.size());
  for (size_t at = 0; at < gains.size(); ++at) {
    functions[at] = {taps_of(numerators, at), taps_of(denominators, at)};
    for (double& tap : functions[at].numerator) tap *= gains[at];
  }
  return functions;
}

const ControlLaw kIirLaw{.name = "iir",
                         .details = iir_details,
                         .add_taps = add_iir_taps,
                         .transfer_functions = iir_transfer_functions};

}  // namespace aortc
