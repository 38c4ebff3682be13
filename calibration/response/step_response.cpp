#include "calibration/response/step_response.hpp"

#include <spdlog/fmt/fmt.h>

#include <random>

#include "calibration/response/linear_amplitude.hpp"
#include "calibration/response/step_traces.hpp"
#include "cli/progress.hpp"

namespace aortc::calibration::response {
namespace {

constexpr size_t kLeastSteps = 8;
constexpr double kWantedErrorFrames = 0.01;
constexpr double kWorstErrorFrames = 0.2;
constexpr int64_t kTriesForEachStep = 4;
constexpr double kAmplitudeSearchS = 6;

// Random signs are seen by any sensor, whereas a smooth shape may not be.
Shape step_poke(const PokeHeadroom& headroom, const MirrorParameters& mirror) {
  Shape poke = headroom.reach(mirror);
  std::mt19937 random;
  for (float& value : poke) value = random() % 2 == 0 ? value : -value;
  if (headroom.coupled(poke).norm() < 0.1F * poke.norm()) {  // on a small mirror, the signs may make piston
    Eigen::Index largest = 0;
    poke.cwiseAbs().maxCoeff(&largest);
    poke[largest] = -poke[largest];
  }
  poke *= headroom.fitting_share(poke, "the step");
  return poke / std::max(headroom.swing_frames(poke), 1.0F);
}

// A saturated sensor would show the beginning of a step as the whole of it. If no amplitude is linear, the
// steps are still tried, since they show better what is wrong.
Shape linear_step_poke(PokeDriver& driver, const PokeHeadroom& headroom, const MirrorParameters& mirror,
                       const StepPlan& plan) {
  if (headroom.is_given()) return step_poke(headroom, mirror);
  const auto make = [&](const PokeHeadroom& scaled) {
    return Patterns{"step", 1, [poke = step_poke(scaled, mirror)](Eigen::Index) { return poke; }};
  };
  const AmplitudeTrial trial = find_linear_amplitude(
      driver, headroom, make, {.wait_frames = plan.longest_frames, .seconds = kAmplitudeSearchS});
  const bool found = trial.seen && !trial.exceeds(kMostNonlinearity);
  return step_poke(headroom.scaled(found ? trial.scale : 1), mirror);
}

// Turns the frames after each step into a trace. A step's slopes are projected on the sum of the earlier
// steps, whose noise is independent of its own and so adds no bias.
class StepRecorder {
 public:
  StepRecorder(Eigen::Index slopes, size_t lags) : lags_(lags), seen_(Eigen::VectorXf::Zero(slopes)) {}

  const std::vector<StepTrace>& traces() const { return traces_; }

  // The frame that made the step's command cannot show it, and so serves as the level before.
  void begin(const Look& look, float sign) {
    edge_ = look;
    sign_ = sign;
    shown_.assign(lags_, NAN);
    plateau_sum_.setZero(seen_.size());
    plateau_frames_ = 0;
    direction_ = seen_.normalized();
  }

  // Returns whether that completed a trace.
  bool take(const Look& look) {
    if (shown_.empty()) return false;
    const uint64_t lag = look.frame - edge_.frame;
    if (lag >= lags_ || look.command != edge_.command) return finish();
    const Eigen::VectorXf change = sign_ * (look.slopes - edge_.slopes);
    shown_[lag] = change.dot(direction_);
    if (lag >= lags_ / 2) {
      plateau_sum_ += change;
      ++plateau_frames_;
    }
    return lag + 1 == lags_ && finish();
  }

 private:
  bool finish() {
    std::vector<double> shown = std::exchange(shown_, {});
    if (plateau_frames_ == 0) return false;
    const Eigen::VectorXf plateau = plateau_sum_ / static_cast<float>(plateau_frames_);
    seen_ += plateau;
    if (!std::exchange(has_direction_, true)) return false;
    traces_.push_back({std::move(shown), plateau.dot(direction_), sign_ > 0});
    return true;
  }

  const size_t lags_;
  Eigen::VectorXf seen_, direction_, plateau_sum_;
  bool has_direction_ = false;
  Look edge_;
  float sign_ = 1;
  int plateau_frames_ = 0;
  std::vector<double> shown_;
  std::vector<StepTrace> traces_;
};

[[noreturn]] void explain_failure(const std::vector<StepTrace>& traces, const MirrorParameters& mirror,
                                  const StepPlan& plan) {
  if (std::ssize(traces) < plan.most_steps) {
    throw std::runtime_error(fmt::format("too many frames were lost: {} of {} steps of {} were followed",
                                         traces.size(), plan.most_steps, mirror.name));
  }
  if (!steps_are_seen(traces)) {
    throw std::runtime_error(
        fmt::format("the slopes do not show the steps of {}: check the light, that the mirror is powered, "
                    "and any --amplitude",
                    mirror.name));
  }
  throw std::runtime_error(fmt::format(
      "the response of {} is too noisy, or takes over {} frames: raise --amplitude, or --steps or --longest "
      "of `calibrate delay`",
      mirror.name, plan.longest_frames));
}

}  // namespace

StepResponse measure_step_response(PokeDriver& driver, const PokeHeadroom& headroom,
                                   const MirrorParameters& mirror, const StepPlan& plan) {
  // The two levels are held for unequal times, so that a delay longer than a hold is not mistaken for a short
  // one. The period is odd, so that losing every other frame does not always lose the same rows.
  const auto longest = static_cast<uint64_t>(plan.longest_frames);
  const uint64_t lags = 2 * longest + 2;
  const uint64_t period = 2 * lags + 9;
  const Shape poke = linear_step_poke(driver, headroom, mirror, plan);
  Rows sequence = poke.transpose().replicate(static_cast<Eigen::Index>(period), 1);
  sequence.bottomRows(period - lags) *= -1;
  driver.play(sequence);

  Progress progress("delay of " + mirror.name, plan.most_steps);
  StepRecorder recorder(driver.slopes(), lags);
  std::optional<StepResponse> response;
  Look last = driver.next();
  uint64_t still_since = last.frame;
  const uint64_t most_looks = kTriesForEachStep * plan.most_steps * period / 2;
  for (uint64_t looks = 0; looks < most_looks && std::ssize(recorder.traces()) < plan.most_steps; ++looks) {
    Look look = driver.next();
    bool traced = recorder.take(look);
    if (look.command != last.command) {
      // A step is used only if it appears in its scheduled frame. If that frame was skipped, the command left
      // late.
      const uint64_t row = look.frame % period;
      if ((row == 0 || row == lags) && look.frame - still_since > longest) {
        recorder.begin(look, row == 0 ? 1 : -1);
        traced |= recorder.take(look);
      }
      still_since = look.frame;
    }
    last = std::move(look);
    if (!traced) continue;
    progress.advance();
    if (recorder.traces().size() < kLeastSteps) continue;
    response = combine_traces(recorder.traces());
    if (response && response->error_frames <= kWantedErrorFrames) break;
  }
  if (!response || response->error_frames > kWorstErrorFrames)
    explain_failure(recorder.traces(), mirror, plan);
  response->amplitude = poke.cwiseAbs().maxCoeff();
  return *response;
}

}  // namespace aortc::calibration::response
