#include "pipeline/control/filter.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "config/settings.hpp"
#include "pipeline/control/algebra.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {
namespace {

// The polynomial starts with its highest power, whose coefficient is not 0.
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

// One list for all outputs, or a row for each.
class Coefficients {
 public:
  Coefficients(const Settings& settings, std::string_view key, size_t outputs) : array_(settings.array(key)) {
    const size_t rows = array_.values.size() / taps();
    if (array_.shape.size() > 2 || (rows != 1 && rows != outputs) || taps() > kMaxFilterOrder + 1) {
      settings.fail(
          key, fmt::format(
                   "found shape {}, expected (taps,) or ({}, taps) as (outputs, taps), with at most {} taps",
                   shape_text(array_.shape), outputs, kMaxFilterOrder + 1));
    }
  }

  size_t taps() const { return array_.shape.back(); }
  std::vector<double> of(size_t output) const {
    const auto row = array_.values.subspan(array_.values.size() == taps() ? 0 : output * taps(), taps());
    return {row.begin(), row.end()};
  }

 private:
  Array array_;
};

}  // namespace

void add_integrator(const Settings& settings, ControlParameters& control) {
  const auto leak =
      settings.vector("controller.leak", control.outputs(), control.modal() ? "mode" : "actuator");
  control.filter.order = 1;
  for (size_t at = 0; at < leak.size(); ++at) {
    // In pseudo-open loop the product is the whole disturbance, so the mirror's share is taken off here.
    const double pole = 1.0 - leak[at] - (control.fed_back > 0 ? control.gain[at] : 0);
    if (std::abs(pole) > 1 + kPoleTolerance && !settings.flag("controller.allow_unstable")) {
      settings.fail("controller.gain",
                    fmt::format("found 1 - leak - gain = {:g} at output {}, expected -1 to 1 with "
                                "controller.pseudo_open_loop, or controller.allow_unstable: true",
                                pole, at));
    }
    control.filter.output_taps.push_back(static_cast<float>(pole));
  }
  control.remainder_retention =
      static_cast<float>(1 - std::reduce(leak.begin(), leak.end(), 0.0) / static_cast<double>(leak.size()));
}

void add_iir(const Settings& settings, ControlParameters& control) {
  const size_t outputs = control.outputs();
  const Coefficients numerators(settings, "controller.numerator", outputs);
  const Coefficients denominators(settings, "controller.denominator", outputs);
  const bool allow_unstable = settings.flag("controller.allow_unstable");
  FilterTaps& filter = control.filter;
  filter.order = std::max(numerators.taps(), denominators.taps()) - 1;
  filter.output_taps.resize(filter.order * outputs);
  filter.input_taps.resize(numerators.taps() > 1 ? filter.order * outputs : 0);
  for (size_t at = 0; at < outputs; ++at) {
    const auto b = numerators.of(at);
    const auto a = denominators.of(at);
    if (a[0] == 0)
      settings.fail("controller.denominator",
                    fmt::format("found a0 = 0 at output {}, expected any other value", at));
    if (!allow_unstable && !roots_within_unit_circle(a)) {
      settings.fail("controller.denominator",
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
    settings.fail("controller.numerator",
                  "found taps beyond float32 once scaled by controller.gain and a0 of "
                  "controller.denominator, expected smaller ones");
  }
}

}  // namespace aortc
