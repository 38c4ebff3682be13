#include "adapt/fit/tuner.hpp"

#include <algorithm>
#include <cmath>

#include "adapt/fit/mode_threads.hpp"

namespace aortc::adapt {
namespace {

// What the probe adds to a mode's residual variance. It is larger until the plant is known.
constexpr double kFirstProbeShare = 0.03, kSearchingProbeShare = 0.06;
constexpr double kMostProbeShare = 0.02, kLeastProbeShare = 0.003;
// Under bolder laws a pyramid that has lost gain loses its lock now and then. Between these optical gains
// they must therefore promise far more than the operator's, as against a vibration, and below them they are
// not used.
constexpr double kSafeMeanGain = 0.67, kLeastMeanGain = 0.5, kImprovementWorthRisk = 4;
constexpr double kNcpaStrideShare = 0.25, kKeptInRetreat = 0.7;
constexpr Eigen::Index kFewestHeldOutFrames = 64;

float probe_size(double variance, const ModeLaw& law, const ModePlant& plant) {
  const double size = std::sqrt(variance / white_response(law, plant).probe_gain);
  return std::isfinite(size) ? static_cast<float>(size) : 0;
}

// The probe is no larger than the tracking needs. In a basis that is not orthogonal on the pupil, independent
// probes cost the wavefront several times their share of each mode.
double next_probe_share(double share, double information, bool is_known) {
  constexpr double kAimedInformation = 60;
  return std::clamp(share * kAimedInformation / std::max(information, 1.0), kLeastProbeShare,
                    is_known ? kMostProbeShare : kSearchingProbeShare);
}

// The true residual is what the sensor saw less its noise, and at least the noise that the law passes on.
double probed_variance(const ModeData& data, const Stretches& stretches, double noise_gain) {
  constexpr double kAboveRounding = 1e-9;
  const double noise = std::min(data.noise_variance(stretches), data.level());
  return std::max({data.level() - noise, std::min(noise_gain, 1.0) * noise,
                   kAboveRounding * data.applied.cwiseAbs2().maxCoeff()});
}

// A vibration swells and fades by itself, so the block's worst eighth counts too.
double usual_level(const Eigen::ArrayXd& sums_of_squares) {
  constexpr Eigen::Index kParts = 8;
  constexpr double kShareOfWorst = 0.8;
  const Eigen::Index frames = sums_of_squares.size() / kParts;
  const double worst =
      sums_of_squares.head(frames * kParts).reshaped(frames, kParts).colwise().mean().maxCoeff();
  return std::max(sums_of_squares.mean(), kShareOfWorst * worst);
}

// An optical sensor loses gain by saturating, and its errors then grow with the residual. This is their
// variance over the residual's. The factor is what keeps HCIPy's sensors from doing worse than under an
// integrator.
double distortion_share(double mean_gain) {
  constexpr double kFactor = 3;
  return kFactor * std::pow(std::max(1 / mean_gain - 1, 0.0), 2);
}

bool are_operators(std::span<const ModeLaw> laws) {
  return std::ranges::all_of(laws, [](const ModeLaw& law) { return law.kind == LawKind::operators; });
}

}  // namespace

void Comparison::add(const Comparison& other, double weight) {
  as_run += weight * other.as_run;
  operators += weight * other.operators;
  best_gains += weight * other.best_gains;
  chosen += weight * other.chosen;
  single_gains += static_cast<float>(weight) * other.single_gains;
}

// What the fits of all modes share. The last quarter of the block is held out.
struct Tuner::BlockFit {
  BlockFit(const ModalBlock& block, double delay_frames)
      : split(block.frames * 3 / 4),
        whole(usable_stretches(block, delay_frames, 0, block.frames)),
        training(usable_stretches(block, delay_frames, 0, split)),
        held_out(usable_stretches(block, delay_frames, split, block.frames)),
        gains(trial_gains(delay_frames)),
        predictors(delay_frames) {
    for (Eigen::Index at = 0; at < gains.size(); ++at)
      noise_gains[at] =
          static_cast<float>(white_response(integrator(gains[at], 0), {delay_frames}).noise_gain);
  }

  bool has_enough() const {
    return std::min(frame_count(held_out), frame_count(training) / 3) >= kFewestHeldOutFrames;
  }

  size_t split;
  Stretches whole, training, held_out;
  GainTrials gains, noise_gains;
  PredictorFit predictors;
};

Tuner::Tuner(OperatorLaws operators, const TunerOptions& options)
    : operators_(std::move(operators)),
      options_(options),
      tracker_(operators_.laws.size(), options.guess),
      memories_(operators_.laws.size()),
      probe_shares_(memories_.size(), kFirstProbeShare) {}

void Tuner::interrupt(bool residual_rose) {
  for (ModeMemory& memory : memories_) memory = {.assumed_gain = residual_rose ? 1 : memory.assumed_gain};
  if (residual_rose) pace_.note_fallback();
}

bool Tuner::knows(const ModalBlock& block, size_t mode) const {
  if (!operators_.controls(mode)) return false;
  // A survey's sums must be over the same modes in every block.
  return options_.is_survey ? block.probe.empty() || tracker_.knows_delay() : tracker_.knows(mode);
}

Proposal Tuner::refit(const ModalBlock& block, const Situation& situation) {
  constexpr double kOtherDelayFrames = 0.2;
  tracker_.update(block, situation.laws, options_.threads);
  if (std::abs(tracker_.delay_frames() - remembered_delay_frames_) > kOtherDelayFrames) {
    remembered_delay_frames_ = tracker_.delay_frames();
    interrupt(/*residual_rose=*/false);
  }
  const size_t modes = block.modes;
  Proposal proposal{.laws = operators_.laws,
                    .probe_sizes = std::vector<float>(modes),
                    .probe_sizes_in_fallback = std::vector<float>(modes),
                    .noise_gains = std::vector<double>(modes)};
  judge(block, situation, proposal);
  const bool raised_gains = step_assumed_gains(block);

  const BlockFit fit(block, tracker_.delay_frames());
  const double mean_gain = operators_.sensor_saturates ? mean_optical_gain(proposal.plants) : 1;
  proposal.is_saturated = proposal.known_modes > 0 && mean_gain < kLeastMeanGain;
  const bool changes_laws = situation.may_change_laws && !pace_.distrusts_model() && !proposal.is_saturated;
  proposal.held_modes =
      proposal.is_saturated ? kKeptInRetreat * situation.held_modes : next_held_modes(block, situation);
  std::vector<Comparison> comparisons(modes);
  for_each_mode(modes, options_.threads, [&](size_t mode) {
    if (!operators_.controls(mode) || fit.whole.empty()) return;
    ModeData data(block, mode, proposal.plants[mode], situation.held_modes[static_cast<Eigen::Index>(mode)]);
    const bool is_known = knows(block, mode);
    // The guess of an unknown plant may make the loop unstable, which it evidently is not.
    const ModePlant plant = is_known ? data.plant : ModePlant{1, data.plant.optical_gain / 2};
    proposal.noise_gains[mode] = white_response(situation.laws[mode], plant).noise_gain;
    double variance = probed_variance(data, fit.whole, proposal.noise_gains[mode]);
    data.distortion = distortion_share(mean_gain) * variance;
    double& share = probe_shares_[mode];
    if (proposal.known_modes > 0) {
      share = next_probe_share(share, tracker_.last_information(mode), is_known);
    } else {
      share = block.probe.empty() ? kFirstProbeShare : kSearchingProbeShare;
    }
    variance *= share;
    proposal.probe_sizes_in_fallback[mode] = probe_size(variance, operators_.laws[mode], plant);
    if (is_known && fit.has_enough()) {
      ModeLaw law;
      const Comparison& found = comparisons[mode] = choose_law(fit, data, mode, law);
      if (changes_laws) proposal.laws[mode] = std::move(law);
      if (changes_laws && found.chosen < found.as_run) variance *= found.chosen / found.as_run;
    }
    proposal.probe_sizes[mode] = probe_size(variance, proposal.laws[mode], plant);
  });
  for (const Comparison& comparison : comparisons) proposal.comparison.add(comparison);
  if (proposal.known_modes > 0 && mean_gain < kSafeMeanGain &&
      proposal.comparison.operators < kImprovementWorthRisk * proposal.comparison.chosen) {
    proposal.is_saturated = true;
    proposal.laws = operators_.laws;
    proposal.probe_sizes = proposal.probe_sizes_in_fallback;
  }

  const bool holds_more = proposal.held_modes.norm() > situation.held_modes.norm();
  const bool leaves_operator = are_operators(situation.laws) && !are_operators(proposal.laws);
  pace_.note(leaves_operator                                                 ? Pace::Step::first
             : holds_more || (raised_gains && !are_operators(proposal.laws)) ? Pace::Step::further
                                                                             : Pace::Step::none);
  return proposal;
}

void Tuner::judge(const ModalBlock& block, const Situation& situation, Proposal& proposal) {
  constexpr double kExcusedShareOfStride = 0.03;
  double level = 0;
  Eigen::ArrayXd sums_of_squares = Eigen::ArrayXd::Zero(static_cast<Eigen::Index>(block.frames));
  for (size_t mode = 0; mode < block.modes; ++mode) {
    const double gain = proposal.plants.emplace_back(tracker_.plant(mode)).optical_gain;
    const Eigen::Map<const Eigen::ArrayXf> sensed(block.sensed_of(mode).data(),
                                                  static_cast<Eigen::Index>(block.frames));
    const float held =
        situation.held_products.size() > 0 ? situation.held_products[static_cast<Eigen::Index>(mode)] : 0;
    const Eigen::ArrayXd squares = (sensed - held).cast<double>().square();
    sums_of_squares += squares;
    if (!knows(block, mode)) continue;
    level += squares.mean() / (gain * gain);
    ++proposal.known_modes;
  }
  proposal.sensed_level = usual_level(sums_of_squares);
  if (options_.is_survey || proposal.known_modes == 0) return;
  pace_.judge(level, proposal.known_modes, kExcusedShareOfStride * ncpa_stride_ * ncpa_stride_);
  proposal.retreats = pace_.verdict() == Pace::Verdict::retreat;
}

// Making up for a low optical gain drives a pyramid further into saturation, so it is done in steps. Returns
// whether this one is large enough to matter.
bool Tuner::step_assumed_gains(const ModalBlock& block) {
  constexpr double kStep = 0.8, kNotableStep = 0.93;
  const Pace::Verdict verdict = pace_.verdict();
  const double factor = options_.is_survey                  ? 0
                        : verdict == Pace::Verdict::advance ? kStep
                        : verdict == Pace::Verdict::rest    ? 1
                                                            : 1 / kStep;
  double before = 0, after = 0;
  for (size_t mode = 0; mode < block.modes; ++mode) {
    if (!knows(block, mode)) continue;
    double& assumed = memories_[mode].assumed_gain;
    const double measured = tracker_.plant(mode).optical_gain;
    before += assumed;
    assumed = std::max(measured, std::min(factor * assumed, 1.0));
    after += assumed;
  }
  return after < kNotableStep * before;
}

Series Tuner::next_held_modes(const ModalBlock& block, const Situation& situation) {
  Series held = situation.held_modes, wanted = situation.ncpa_modes;
  // In a mode that the sensor does not see, nothing would stop the law from running past the shape.
  for (Eigen::Index mode = 0; mode < held.size(); ++mode) {
    if (!knows(block, mode)) held[mode] = wanted[mode] = 0;
  }
  const Series missing = wanted - held;
  if (missing.isZero(0)) ncpa_stride_ = 0;
  ncpa_stride_ = std::max(ncpa_stride_, kNcpaStrideShare * std::max(wanted.norm(), held.norm()));
  if (pace_.verdict() == Pace::Verdict::retreat) return kKeptInRetreat * held;
  if (pace_.verdict() == Pace::Verdict::rest) return held;
  return missing.norm() <= 1.001 * ncpa_stride_ ? wanted : held + ncpa_stride_ * missing.normalized();
}

Comparison Tuner::choose_law(const BlockFit& fit, const ModeData& data, size_t mode, ModeLaw& law) {
  constexpr float kGainRetention = 0.6F;
  ModeMemory& memory = memories_[mode];
  const double gain = data.plant.optical_gain;
  const GainReplay replay =
      replay_gains(data, fit.whole, static_cast<Eigen::Index>(fit.split), fit.gains, operators_.leaks[mode]);
  const auto highest = static_cast<float>(fit.gains.maxCoeff() * gain / memory.assumed_gain);
  const Eigen::Index allowed = std::max<Eigen::Index>((fit.gains <= highest * 1.001F).count(), 1);
  const double held_out_charge = data.distortion * static_cast<double>(frame_count(fit.held_out));
  const GainTrials charges =
      fit.noise_gains * static_cast<float>(data.distortion * static_cast<double>(frame_count(fit.training)));
  Eigen::Index best = 0;
  (memory.gain_sums + replay.before + charges).head(allowed).minCoeff(&best);
  memory.gain_sums = kGainRetention * (memory.gain_sums + replay.before + replay.after + charges +
                                       fit.noise_gains * static_cast<float>(held_out_charge));

  law = integrator(fit.gains[best] / gain, operators_.leaks[mode]);
  Comparison sums{.as_run = lag_products(data.sensed, data.sensed, fit.held_out, 1)[0],
                  .operators = data.replayed(operators_.laws[mode], fit.whole, fit.held_out),
                  .best_gains = replay.after[best],
                  .chosen = replay.after[best],
                  .single_gains = replay.after};
  double least_cost = sums.chosen + held_out_charge * fit.noise_gains[best];
  const auto take_if_better = [&](const ModeLaw& rival, double sum_of_squares) {
    const double cost = sum_of_squares + held_out_charge * white_response(rival, data.plant).noise_gain;
    if (!(cost < least_cost) || !keeps_margins(rival, data.plant)) return;
    law = rival;
    least_cost = cost;
    sums.chosen = sum_of_squares;
  };
  if (!operators_.are_integrators) take_if_better(operators_.laws[mode], sums.operators);
  if (options_.fits_predictors) {
    // A predictor forgets a static shape no more slowly than the boldest integrator with the operator's leak.
    constexpr double kLeastLeak = 1e-4;
    const double boldest = fit.gains.maxCoeff();
    const PredictorBounds bounds{memory.assumed_gain,
                                 boldest / (boldest + std::max(operators_.leaks[mode], kLeastLeak))};
    if (const auto predictor = fit.predictors.fit(data, fit.training, fit.held_out, bounds, memory.equations))
      take_if_better(*predictor, data.replayed(*predictor, fit.whole, fit.held_out));
  }
  Comparison variances;
  variances.add(sums, 1 / static_cast<double>(frame_count(fit.held_out)));
  return variances;
}

}  // namespace aortc::adapt
