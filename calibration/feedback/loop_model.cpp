#include "calibration/feedback/loop_model.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "pipeline/control/integrator.hpp"

namespace aortc::calibration::feedback {
namespace {

Complex lag(double frames, double frequency) {
  return std::polar(1.0, -2 * std::numbers::pi * frequency * frames);
}

Complex polynomial_at(const std::vector<double>& taps, double frequency) {
  Complex sum;
  for (size_t age = 0; age < taps.size(); ++age) sum += taps[age] * lag(static_cast<double>(age), frequency);
  return sum;
}

// The fraction of the way from `from` to `to` at which a straight line crosses 0, if it does.
std::optional<double> zero_between(double from, double to) {
  if ((from < 0) == (to < 0)) return std::nullopt;
  return from / (from - to);
}

// Interpolates along a spiral, which is the path on which a delay moves the open-loop response.
Complex spiral_between(Complex from, Complex to, double share) { return from * std::pow(to / from, share); }

void note_crossings(const Rejection& low, const Rejection& high, Margins& margins) {
  const auto unity = zero_between(std::log(std::abs(low.value)), std::log(std::abs(high.value)));
  if (unity && std::abs(low.value) < 1 && std::isnan(margins.bandwidth))
    margins.bandwidth = low.frequency * std::pow(high.frequency / low.frequency, *unity);

  const Complex from = low.open_loop();
  const Complex to = high.open_loop();
  if (const auto share = zero_between(std::log(std::abs(from)), std::log(std::abs(to)))) {
    const double phase_deg = std::abs(std::arg(-spiral_between(from, to, *share))) * 180 / std::numbers::pi;
    margins.phase_deg = std::fmin(margins.phase_deg, phase_deg);
  }
  const double phase = std::arg(-from);
  if (const auto share = zero_between(phase, phase + std::arg(to / from))) {
    const double size = std::abs(spiral_between(from, to, *share));
    if (size < 1) margins.gain_db = std::fmin(margins.gain_db, -20 * std::log10(size));
  }
}

// A delay of n + f frames shows 1 - f of a step after n frames, and all of it after n + 1.
Complex delay_response(double delay_frames, double frequency) {
  const double whole = std::floor(delay_frames);
  const double late_share = delay_frames - whole;
  return (1 - late_share) * lag(whole, frequency) + late_share * lag(whole + 1, frequency);
}

struct DelayTrial {
  Plant plant;
  double optical_gain_error;
  double chi_squared;
};

// Finds the optical gain that fits best at this delay. The misfit is computed on the rejection, where the
// noise is Gaussian.
DelayTrial try_delay(std::span<const Rejection> curve, const Law& law, double delay_frames) {
  // No real mirror follows the model more closely than this. Adding it to each error keeps a tone with little
  // noise from outweighing the rest.
  constexpr double kModelError = 0.003;
  constexpr int kMostPercent = 500;
  std::vector<double> chi_squared(kMostPercent + 1);
  for (const Rejection& point : curve) {
    const Complex model = law.response(point.frequency) * delay_response(delay_frames, point.frequency);
    if (!std::isfinite(std::norm(model))) continue;
    const double weight = 2 / (point.error * point.error + kModelError * kModelError);
    for (int percent = 0; percent <= kMostPercent; ++percent) {
      const Complex inverse = 1.0 + 0.01 * percent * model;
      chi_squared[percent] += weight * std::norm(point.value * inverse - 1.0) / std::norm(inverse);
    }
  }
  const auto best = std::ranges::min_element(chi_squared);
  const auto as_good = std::ranges::count_if(chi_squared, [&](double other) { return other <= *best + 1; });
  return {{delay_frames, 0.01 * static_cast<double>(best - chi_squared.begin())},
          0.01 * static_cast<double>(as_good) / 2,
          *best};
}

}  // namespace

void check_delay_flag(double delay_frames) {
  if (delay_frames != 0 && !(delay_frames >= 1 && delay_frames <= kMaxDelayFrames))
    throw InputError("--delay", "",
                     fmt::format("found {:g}, expected 1 to {} frames", delay_frames, kMaxDelayFrames));
}

Law Law::integrator(double gain, double leak, std::optional<double> assumed_delay_frames) {
  return {integrator_transfer_function(gain, leak, assumed_delay_frames.has_value()), assumed_delay_frames};
}

Complex Law::response(double frequency) const {
  const Complex forward = polynomial_at(numerator, frequency);
  const Complex fed_back = assumed_delay_frames ? delay_response(*assumed_delay_frames, frequency) : 0;
  return forward / (polynomial_at(denominator, frequency) - forward * fed_back);
}

std::optional<double> pseudo_open_loop_delay(const Settings& settings) {
  if (!settings.has("controller.pseudo_open_loop")) return std::nullopt;
  return settings.number("controller.pseudo_open_loop.delay_frames");
}

std::optional<Law> configured_law(const Settings& settings, size_t output, size_t outputs) {
  const ControlLaw& law = configured_control_law(settings);
  if (law.transfer_functions == nullptr) return std::nullopt;
  return Law{law.transfer_functions(settings, law.gains(settings, outputs))[output],
             pseudo_open_loop_delay(settings)};
}

Complex rejection_in_theory(const Law& law, const Plant& plant, double frequency) {
  const Complex sensed = plant.optical_gain * delay_response(plant.delay_frames, frequency);
  return 1.0 / (1.0 + law.response(frequency) * sensed);
}

std::vector<Rejection> curve_in_theory(const Law& law, const Plant& plant) {
  constexpr int kPoints = 2000;
  constexpr double kSpan = 1e4;
  std::vector<Rejection> curve;
  for (int below_top = kPoints; below_top > 0; --below_top) {
    const double frequency = 0.5 * std::pow(kSpan, -static_cast<double>(below_top) / kPoints);
    curve.push_back({frequency, rejection_in_theory(law, plant, frequency)});
  }
  return curve;
}

Margins margins_of(std::span<const Rejection> curve) {
  constexpr double kLeastSignalToNoise = 3;
  Margins margins{NAN, NAN, NAN};
  const Rejection* last = nullptr;
  for (const Rejection& point : curve) {
    if (!(std::abs(point.value) > kLeastSignalToNoise * point.error)) continue;
    if (last != nullptr) note_crossings(*last, point, margins);
    last = &point;
  }
  // The curve is mirrored at half the frame rate, where the phase of a one-frame delay reaches 180 degrees.
  if (last != nullptr && last == &curve.back())
    note_crossings(*last, {1 - last->frequency, std::conj(last->value)}, margins);
  return margins;
}

PlantFit fit_plant(std::span<const Rejection> curve, const Law& law, double known_delay_frames) {
  if (known_delay_frames > 0) {
    const DelayTrial only = try_delay(curve, law, known_delay_frames);
    return {only.plant, 0, only.optical_gain_error};
  }
  constexpr size_t kStepsPerFrame = 100;
  std::vector<DelayTrial> trials;
  for (size_t step = kStepsPerFrame; step <= kMaxDelayFrames * kStepsPerFrame; ++step)
    trials.push_back(try_delay(curve, law, static_cast<double>(step) / kStepsPerFrame));
  const DelayTrial best = std::ranges::min(trials, {}, &DelayTrial::chi_squared);
  // If the fit is worse than the noise explains, the delay's error grows by the same factor in chi squared.
  const double misfit = std::max(1.0, best.chi_squared / static_cast<double>(2 * curve.size()));
  // Among so many delays, noise alone often makes one stand out by two deviations. The error is therefore
  // half of the distance to the furthest delay within four.
  const double four_deviations = 16 * misfit;  // in chi squared
  PlantFit fit{best.plant, 1.0 / kStepsPerFrame, best.optical_gain_error};
  for (const DelayTrial& trial : trials) {
    const double distance = std::abs(trial.plant.delay_frames - best.plant.delay_frames);
    if (trial.chi_squared <= best.chi_squared + four_deviations)
      fit.delay_error_frames = std::max(fit.delay_error_frames, distance / 2);
  }
  return fit;
}

std::optional<Rejection> seen_by_sensor(const Rejection& point, const Law& law, const PlantFit& fit) {
  constexpr double kStrongLoop = 2;
  constexpr double kGoodEnough = 0.03;  // a quarter of a decibel
  const Rejection fitted{point.frequency, rejection_in_theory(law, fit.plant, point.frequency)};
  const double loop_gain = std::abs(fitted.open_loop());
  if (!(loop_gain > kStrongLoop) || point.error < kGoodEnough * std::abs(fitted.value)) return std::nullopt;
  // The correction is the law times what the sensor saw, so the sensor's signal can be derived from the
  // commands.
  const Complex value = (1.0 - point.value) / fitted.open_loop();
  const double gain_error = std::abs(value) * fit.optical_gain_error / fit.plant.optical_gain;
  return Rejection{point.frequency, value, std::hypot(point.error / loop_gain, gain_error)};
}

}  // namespace aortc::calibration::feedback
