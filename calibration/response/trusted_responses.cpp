#include "calibration/response/trusted_responses.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/clock.hpp"
#include "calibration/response/given_wait.hpp"

namespace aortc::calibration::response {
namespace {

// It is NaN if the noise could not be estimated, and infinite if there is nothing else.
double noise_of(const Responses& responses) {
  if (!responses.has_variances) return NAN;
  const double noise = responses.variances.sum();
  const double signal = responses.slopes.cast<double>().squaredNorm() - noise;
  return signal > 0 ? std::sqrt(noise / signal) : INFINITY;
}

[[noreturn]] void throw_unseen(bool amplitude_is_given, const std::string& what) {
  throw std::runtime_error(
      fmt::format("the slopes show none of the pokes of {}: check the light, {}", what,
                  amplitude_is_given ? "or leave out --amplitude" : "and that the mirror is powered"));
}

void check_trial(const AmplitudeTrial& trial, bool amplitude_is_given, const std::string& what) {
  if (!trial.seen) throw_unseen(amplitude_is_given, what);
  if (!trial.exceeds(kMostNonlinearity)) return;
  throw std::runtime_error(
      fmt::format("found the response to {} {:.0f}% from linear at {}, expected at most {:g}%: {}", what,
                  100 * trial.nonlinearity, amplitude_is_given ? "this --amplitude" : "the best amplitude",
                  100 * kMostNonlinearity,
                  amplitude_is_given ? "lower it, or leave it out to have one chosen"
                                     : "check that no pixel is saturated, and that the source is steady"));
}

// Lengthens the plan's wait where it is too short. A short wait looks like nonlinearity, and would send the
// search down to pokes that drown in noise. So the wait is checked first, and again at the amplitude that was
// found, where the pokes show best.
AmplitudeTrial find_wait_and_amplitude(PokeDriver& driver, const PokeHeadroom& headroom,
                                       const PatternMaker& make, PushPullPlan& plan) {
  const auto lengthens_wait = [&](float scale) {
    const PokeHeadroom scaled = headroom.scaled(scale);
    const int64_t wait_frames = sufficient_wait_frames(driver, scaled, trial_pokes(scaled, make), plan);
    return std::exchange(plan.wait_frames, wait_frames) < wait_frames;
  };
  const float first_scale = first_trial_scale(driver, headroom, make);
  lengthens_wait(first_scale);
  const AmplitudeTrial trial = find_linear_amplitude(driver, headroom, make, plan);
  if (trial.scale == first_scale || !lengthens_wait(trial.scale)) return trial;
  return find_linear_amplitude(driver, headroom, make, plan);
}

}  // namespace

TrustedResponses measure_trusted_responses(PokeDriver& driver, const PokeHeadroom& headroom,
                                           const PatternMaker& make, PushPullPlan plan,
                                           const std::string& what) {
  const AmplitudeTrial trial = plan.given_wait_frames > 0
                                   ? find_wait_and_amplitude(driver, headroom, make, plan)
                                   : find_linear_amplitude(driver, headroom, make, plan);
  check_trial(trial, headroom.is_given(), what);

  const PokeHeadroom chosen = headroom.scaled(trial.scale);
  const int64_t start_ns = steady_ns();
  Quality quality{.scale = trial.scale,
                  .wait_frames = plan.wait_frames,
                  .nonlinearity = trial.nonlinearity,
                  .most_nonlinearity = trial.most_nonlinearity};
  Responses responses = push_and_pull(driver, chosen, make(chosen), plan, [&](const Responses& so_far) {
    quality.repeats = so_far.repeats;
    quality.seconds = 1e-9 * static_cast<double>(steady_ns() - start_ns);
    quality.noise = noise_of(so_far);
    if (!(quality.noise > std::min(kWantedNoise, plan.most_noise)) || quality.seconds >= plan.seconds)
      return true;
    // There is no use in waiting if even the whole time would leave far too much noise.
    return quality.noise * std::sqrt(quality.seconds / plan.seconds) > 2 * plan.most_noise;
  });
  if (std::isinf(quality.noise)) throw_unseen(headroom.is_given(), what);
  if (quality.noise > plan.most_noise) {
    const double needed_s = quality.seconds * std::pow(quality.noise / plan.most_noise, 2);
    throw std::runtime_error(fmt::format(
        "found noise of {:.0f}% in the response to {} after {:.1f} s, expected at most {:g}%: use more light "
        "and a steady source, or --seconds {:.0f}, or raise --max-noise",
        100 * quality.noise, what, quality.seconds, 100 * plan.most_noise, std::ceil(1.2 * needed_s)));
  }
  return {std::move(responses), quality};
}

}  // namespace aortc::calibration::response
