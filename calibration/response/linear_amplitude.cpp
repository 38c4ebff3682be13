#include "calibration/response/linear_amplitude.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"

namespace aortc::calibration::response {
namespace {

using Eigen::Index;

constexpr Index kTrialPatterns = 6;
constexpr int64_t kMostTrialFrames = 4;
constexpr double kTrialShareOfTime = 1.0 / 6;
constexpr int64_t kRepeatsToSee = 4;
constexpr double kSeenErrors = 5;
constexpr float kLeastScale = 1.0F / 256, kMostScale = 4;
constexpr float kLeastDriveCounts = 8;  // so that rounding leaves half a poke its shape
constexpr float kMostRaisedSwingFrames = 16;
constexpr double kLeastTolerance = 0.01, kMostTolerance = 0.05;

// `responses` has the whole pokes and then their halves.
AmplitudeTrial compare_halves(const Responses& responses) {
  const Index pokes = responses.slopes.rows() / 2;
  const auto mismatch = [&](const Rows& rows) -> double {
    return (rows.topRows(pokes) - 2 * rows.bottomRows(pokes)).cast<double>().squaredNorm();
  };
  const double whole_noise = responses.variances.head(pokes).sum();
  const double half_noise = 4 * responses.variances.tail(pokes).sum();
  const double whole = responses.slopes.topRows(pokes).cast<double>().squaredNorm() - whole_noise;
  const double half = 4 * responses.slopes.bottomRows(pokes).cast<double>().squaredNorm() - half_noise;
  // The relative error of a sum of squared noise, together with that of the variance that is taken off it.
  const double scatter = 2 / std::sqrt(static_cast<double>(pokes * responses.slopes.cols()));
  AmplitudeTrial trial;
  trial.seen = whole > kSeenErrors * scatter * whole_noise || half > kSeenErrors * scatter * half_noise;
  trial.noise = whole > 0 ? std::sqrt(whole_noise / whole) : INFINITY;
  if (!trial.seen) return trial;

  const double signal = std::max(whole, half);
  const double rounding = mismatch(responses.commands) / responses.commands.topRows(pokes).squaredNorm();
  const double excess = (mismatch(responses.slopes) - whole_noise - half_noise) / signal - rounding;
  const double error = scatter * (whole_noise + half_noise) / signal;
  // Push-pull cancels the even terms. The cubic one leaves half a poke a quarter of a whole one's error.
  const auto error_of_whole = [](double square) { return std::sqrt(std::max(square, 0.0)) * 4 / 3; };
  trial.nonlinearity = error_of_whole(excess);
  trial.least_nonlinearity = error_of_whole(excess - 2 * error);
  trial.most_nonlinearity = error_of_whole(excess + 2 * error);
  return trial;
}

float first_scale_within(float least, float most) { return std::clamp(least, 1.0F, most); }

class AmplitudeSearch {
 public:
  AmplitudeSearch(PokeDriver& driver, const PokeHeadroom& headroom, const PatternMaker& make,
                  const PushPullPlan& plan)
      : driver_(driver), headroom_(headroom), make_(make), plan_(plan), pokes_(trial_pokes(headroom, make)) {}

  float first_scale() const { return first_scale_within(least_scale(), most_scale()); }

  AmplitudeTrial run() {
    const float least = least_scale(), most = most_scale();
    if (pokes_.empty() || least > most) return {};
    if (headroom_.is_given()) return try_scale(1, false);
    const float first = first_scale_within(least, most);
    AmplitudeTrial trial = try_scale(first, first < most);
    if (first < most && wants_more_signal(trial))
      trial =
          try_scale(static_cast<float>(std::min<double>(most, first * trial.noise / kWantedNoise)), false);
    return descend(trial, least);
  }

 private:
  // A smaller poke is more linear but noisier, so less nonlinearity is tolerated the less noise there is.
  double tolerance(const AmplitudeTrial& trial) const {
    return headroom_.is_given() ? kMostNonlinearity
                                : std::clamp(trial.noise, kLeastTolerance, kMostTolerance);
  }

  bool wants_more_signal(const AmplitudeTrial& trial) const {
    return trial.noise > kWantedNoise && trial.least_nonlinearity <= tolerance(trial);
  }

  // A sensor that is saturated enough shows nothing at all, so the descent also passes what is not seen.
  AmplitudeTrial descend(AmplitudeTrial trial, float least) {
    constexpr double kSmallestStep = 0.8, kLargestStep = 0.25;
    AmplitudeTrial best = trial;
    while (!trial.seen || trial.exceeds(tolerance(trial))) {
      if (trial.scale <= least) return best;
      const double step = trial.seen ? 0.9 * std::sqrt(tolerance(trial) / trial.nonlinearity) : 0;
      const auto scale = static_cast<float>(trial.scale * std::clamp(step, kLargestStep, kSmallestStep));
      trial = try_scale(std::max(scale, least), false);
      // Some errors, such as hysteresis, do not fall with the amplitude.
      const bool improved = trial.seen && !(trial.nonlinearity > kSmallestStep * best.nonlinearity);
      if (!improved && best.nonlinearity <= kMostNonlinearity) return best;
      if (improved) best = trial;
    }
    return trial;
  }

  // Averages until it is clear whether the sensor is linear, or until this trial's time is up.
  AmplitudeTrial try_scale(float scale, bool may_raise) {
    const std::vector<Shape> pokes = trial_pokes(headroom_.scaled(scale), make_);
    const Index count = std::ssize(pokes);
    const auto poke = [&](Index at) -> Shape { return pokes[at % count] * (at < count ? 1.0F : 0.5F); };
    const PushPullPlan plan{.wait_frames = plan_.wait_frames,
                            .frames = std::min(plan_.frames, kMostTrialFrames)};
    const int64_t end_ns = steady_ns() + seconds_to_ns(kTrialShareOfTime * plan_.seconds);
    AmplitudeTrial trial;
    push_and_pull(driver_, headroom_, {"trial poke", 2 * count, poke}, plan, [&](const Responses& so_far) {
      trial = compare_halves(so_far);
      trial.scale = scale;
      trial.noise *= std::sqrt(static_cast<double>(plan.frames * so_far.repeats) /
                               static_cast<double>(plan_.frames * plan_.repeats));
      if (may_raise && wants_more_signal(trial)) return true;
      if (!trial.seen) return so_far.repeats >= kRepeatsToSee;
      return trial.least_nonlinearity > tolerance(trial) ||
             trial.most_nonlinearity < 1.5 * tolerance(trial) || steady_ns() >= end_ns;
    });
    return trial;
  }

  float least_scale() const {
    float least = kLeastScale;
    for (const MirrorParameters& mirror : driver_.mirrors()) {
      float largest = 0;
      for (const Shape& poke : pokes_)
        largest = std::max(largest, poke.segment(mirror.first, mirror.actuators).cwiseAbs().maxCoeff());
      if (mirror.wire.counts() && largest > 0)
        least = std::max(least, kLeastDriveCounts / (largest * static_cast<float>(mirror.wire.scale)));
    }
    return least;
  }

  float most_scale() const {
    float scale = 1;
    while (!headroom_.is_given() && scale < kMostScale && limits_allow(2 * scale)) scale *= 2;
    return scale;
  }

  bool limits_allow(float scale) const {
    try {
      const auto grew = [&](const Shape& raised, const Shape& poke) {
        return raised.norm() > 0.9F * scale * poke.norm() &&
               headroom_.swing_frames(raised) <= kMostRaisedSwingFrames;
      };
      return std::ranges::equal(trial_pokes(headroom_.scaled(scale), make_), pokes_, grew);
    } catch (const InputError&) {
      return false;  // The headroom refuses a poke of which next to nothing fits.
    }
  }

  PokeDriver& driver_;
  const PokeHeadroom& headroom_;
  const PatternMaker& make_;
  const PushPullPlan plan_;
  const std::vector<Shape> pokes_;  // at a scale of 1
};

}  // namespace

std::vector<Shape> trial_pokes(const PokeHeadroom& headroom, const PatternMaker& make) {
  const Patterns patterns = make(headroom);
  std::vector<Index> played;
  for (Index at = 0; at < patterns.count; ++at) {
    if (!patterns.poke(at).isZero(0)) played.push_back(at);
  }
  const Index count = std::min(kTrialPatterns, Index{std::ssize(played)});
  std::vector<Shape> pokes;
  for (Index place = 0; place < count; ++place) {
    const Index at = played[(2 * place + 1) * std::ssize(played) / (2 * count)];
    const Shape poke = patterns.poke(at);
    pokes.emplace_back(headroom.fitting_share(poke, patterns.name(at)) * poke);
  }
  return pokes;
}

float first_trial_scale(PokeDriver& driver, const PokeHeadroom& headroom, const PatternMaker& make) {
  return AmplitudeSearch(driver, headroom, make, {}).first_scale();
}

AmplitudeTrial find_linear_amplitude(PokeDriver& driver, const PokeHeadroom& headroom,
                                     const PatternMaker& make, const PushPullPlan& plan) {
  return AmplitudeSearch(driver, headroom, make, plan).run();
}

}  // namespace aortc::calibration::response
