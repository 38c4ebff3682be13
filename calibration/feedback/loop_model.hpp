// A frequency-domain model of one mode's loop: its rejection, its stability margins, and a fit of its delay
// and optical gain. Frequencies are in cycles per frame.
#pragma once

#include <complex>
#include <optional>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/control/control_law.hpp"

namespace aortc::calibration::feedback {

using Complex = std::complex<double>;

// Throws InputError unless it is a delay that a loop can have, or 0 for none given.
void check_delay_flag(double delay_frames);

// The law of one output, with the delay that it assumes.
struct Law : TransferFunction {
  static Law integrator(double gain, double leak, std::optional<double> assumed_delay_frames);
  // The transfer function from the residual to the correction, without the minus sign of the feedback.
  Complex response(double frequency) const;

  std::optional<double> assumed_delay_frames;  // by pseudo-open loop
};

std::optional<double> pseudo_open_loop_delay(const Settings& settings);
// Returns nothing for a law with states, which has no separate law for each output.
std::optional<Law> configured_law(const Settings& settings, size_t output, size_t outputs);

// What is left of a disturbance at one frequency.
struct Rejection {
  Complex open_loop() const { return 1.0 / value - 1.0; }

  double frequency = 0;
  Complex value;
  double error = 0;  // the rms of the noise in `value`
};

// The optical gain is how much of a mode the sensor and the matrix report: 1 if they are calibrated.
struct Plant {
  double delay_frames = 1;
  double optical_gain = 1;
};

Complex rejection_in_theory(const Law& law, const Plant& plant, double frequency);
// The model's rejection at enough frequencies to read the margins from.
std::vector<Rejection> curve_in_theory(const Law& law, const Plant& plant);

// Each is NaN where the curve has no such crossing.
struct Margins {
  double bandwidth;  // where rejection first rises through 0 dB
  double gain_db;    // by which the gain could rise
  double phase_deg;
};

// The curve must be sorted by rising frequency. Points that are lost in noise are skipped.
Margins margins_of(std::span<const Rejection> curve);

struct PlantFit {
  Plant plant;
  double delay_error_frames = 0;  // two standard deviations
  double optical_gain_error = 0;  // one standard deviation
};

// Least squares, with optical gains of 0 to 5. A `known_delay_frames` above 0 leaves only the optical gain to
// fit.
PlantFit fit_plant(std::span<const Rejection> curve, const Law& law, double known_delay_frames);

// Estimates the rejection from what the sensor saw, divided by the fitted plant. Where the loop rejects
// strongly this is more precise, because turbulence swamps the little that is left in the commands. Returns
// nothing where the loop is weak or the direct measurement is good enough.
std::optional<Rejection> seen_by_sensor(const Rejection& point, const Law& law, const PlantFit& fit);

}  // namespace aortc::calibration::feedback
