#include "adapt/fit/plant_tracker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "adapt/fit/mode_threads.hpp"
#include "base/quantile.hpp"

namespace aortc::adapt {
namespace {

// These are standard deviations. Old evidence is kept only as far as it takes to reach the first.
constexpr double kAimedGainError = 0.025, kLargestGainError = 0.1, kLargestDelayErrorFrames = 0.1;
constexpr double kLongestMemory = 0.98;  // the part of the evidence that outlasts a block
// A mode that the sensor sees less than this, against its group, keeps the operator's law.
constexpr double kFaintestFactor = 0.25;

struct DelayFit {
  double frames = 1, error_frames = INFINITY, chi_squared = 0;
};

// Each group has its best positive optical gain at each delay.
DelayFit best_delay(std::span<const ProbeEvidence> groups) {
  constexpr int kStepsPerFrame = 50;
  std::vector<DelayFit> trials;
  for (int step = kStepsPerFrame; step <= kStepsPerFrame * int{kMaxDelayFrames}; ++step) {
    DelayFit& trial = trials.emplace_back(DelayFit{static_cast<double>(step) / kStepsPerFrame});
    for (const ProbeEvidence& group : groups) {
      if (const double score = group.score(trial.frames); score > 0)
        trial.chi_squared -= score * score / group.information(trial.frames);
    }
  }
  DelayFit best = std::ranges::min(trials, {}, &DelayFit::chi_squared);
  // The error is a third of the distance to the furthest delay within three standard deviations.
  best.error_frames = 0;
  for (const DelayFit& trial : trials) {
    if (trial.chi_squared < best.chi_squared + 9)
      best.error_frames = std::max(best.error_frames, std::abs(trial.frames - best.frames) / 3);
  }
  return best;
}

}  // namespace

// A difference counts only as far as it stands out from the noise.
double PlantTracker::Peculiarity::factor() const {
  constexpr double kSignificance = 9;
  const double excess = score - information;
  if (excess * excess <= kSignificance * information) return 1;
  return 1 + excess / information - kSignificance / excess;
}

void PlantTracker::Peculiarity::add(double more_information, double more_score) {
  constexpr double kDeviationsToBeSeen = 4, kDeviationsToStaySeen = 2;
  information = kLongestMemory * information + more_information;
  score = kLongestMemory * score + more_score;
  is_seen = score > (is_seen ? kDeviationsToStaySeen : kDeviationsToBeSeen) * std::sqrt(information) &&
            factor() >= kFaintestFactor;
}

PlantTracker::PlantTracker(size_t modes, const ModePlant& first_guess)
    : delay_frames_(first_guess.delay_frames), peculiarities_(modes), unweighed_(modes) {
  constexpr size_t kMostGroups = 8, kModesPerGroup = 16;
  const size_t count = std::clamp<size_t>(modes / kModesPerGroup, 1, kMostGroups);
  // A pyramid's optical gain changes fastest among the first modes, so their groups are the smallest.
  for (size_t group = 1, first = 0; group <= count; ++group, first = groups_.back().end) {
    const double share = std::pow(static_cast<double>(group) / static_cast<double>(count), 1.5);
    groups_.push_back({.first = first,
                       .end = static_cast<size_t>(std::lround(share * static_cast<double>(modes))),
                       .optical_gain = first_guess.optical_gain});
  }
}

void PlantTracker::forget() {
  has_estimates_ = knows_delay_ = false;
  std::ranges::fill(unweighed_, ProbeEvidence());
  for (Group& group : groups_) {
    group.evidence = {};
    group.is_known = false;
  }
}

const PlantTracker::Group& PlantTracker::group_of(size_t mode) const {
  return *std::ranges::upper_bound(groups_, mode, {}, &Group::end);
}

ModePlant PlantTracker::plant(size_t mode) const {
  return {delay_frames_,
          group_of(mode).optical_gain * std::max(peculiarities_[mode].factor(), kFaintestFactor / 2)};
}

bool PlantTracker::knows(size_t mode) const {
  return knows_delay_ && group_of(mode).is_known && peculiarities_[mode].is_seen;
}

void PlantTracker::update(const ModalBlock& block, std::span<const ModeLaw> laws_that_ran, size_t threads) {
  constexpr int kMostPasses = 6;
  if (block.probe.empty()) return;
  std::vector<ProbeEvidence> by_mode(block.modes), by_group(groups_.size());
  bool moved = true;
  for (int pass = 0; pass < kMostPasses && moved; ++pass) {
    for_each_mode(block.modes, threads, [&](size_t mode) {
      by_mode[mode] = {block, mode, plant(mode), laws_that_ran[mode]};
    });
    for (size_t at = 0; at < groups_.size(); ++at) by_group[at] = pooled(groups_[at], by_mode);
    // That a mere guess is wrong says nothing against the evidence so far.
    if (pass == 0 && has_estimates_ && contradicts_estimates(by_group)) forget();
    for (size_t at = 0; at < groups_.size(); ++at) by_group[at] = remembered(groups_[at], by_group[at]);
    moved = estimate(by_group);
  }
  if (moved) return forget();

  for (size_t at = 0; at < groups_.size(); ++at) {
    Group& group = groups_[at];
    group.evidence = by_group[at];
    const double squared_gain = std::pow(group.optical_gain, 2);
    for (size_t mode = group.first; mode < group.end; ++mode) {
      ProbeEvidence& evidence = by_mode[mode];
      peculiarities_[mode].last_information = evidence.information(delay_frames_) * squared_gain;
      evidence.add(std::exchange(unweighed_[mode], {}), kLongestMemory);
      if (knows_delay_ && group.is_known) {
        peculiarities_[mode].add(evidence.information(delay_frames_) * squared_gain,
                                 evidence.score(delay_frames_) * group.optical_gain);
      } else {
        unweighed_[mode] = evidence;
      }
    }
  }
}

ProbeEvidence PlantTracker::pooled(const Group& group, std::span<const ProbeEvidence> by_mode) const {
  // A mode that stops responding has a huge residual, and so a huge probe. It must not outvote the others.
  constexpr double kMostOverMedian = 1.5;
  std::vector<double> sizes;
  for (size_t mode = group.first; mode < group.end; ++mode) {
    if (by_mode[mode].diagonal > 0) sizes.push_back(by_mode[mode].diagonal);
  }
  const double most = kMostOverMedian * median(sizes);

  ProbeEvidence sum;
  for (size_t mode = group.first; mode < group.end; ++mode) {
    // The mode answers `factor` times as strongly as its group's gain says.
    const double factor = peculiarities_[mode].factor();
    ProbeEvidence scaled = by_mode[mode];
    scaled.diagonal *= factor;
    scaled.beside_diagonal *= factor;
    if (scaled.diagonal > 0) sum.add(scaled, factor * std::min(1.0, most / by_mode[mode].diagonal));
  }
  return sum;
}

bool PlantTracker::contradicts_estimates(std::span<const ProbeEvidence> by_group) const {
  double excess = -best_delay(by_group).chi_squared;
  for (size_t at = 0; at < groups_.size(); ++at)
    excess += by_group[at].chi_squared({delay_frames_, groups_[at].optical_gain});
  // Chance gives about 1 for each figure that is fitted.
  return excess > 20 + 4 * static_cast<double>(groups_.size());
}

ProbeEvidence PlantTracker::remembered(const Group& group, const ProbeEvidence& fresh) const {
  const double lacking =
      std::pow(kAimedGainError * group.optical_gain, -2) - fresh.information(delay_frames_);
  ProbeEvidence all = fresh;
  if (const double old = group.evidence.information(delay_frames_); old > 0)
    all.add(group.evidence, std::clamp(lacking / old, 0.0, kLongestMemory));
  return all;
}

bool PlantTracker::estimate(std::span<const ProbeEvidence> by_group) {
  constexpr double kFarFrames = 0.15, kFarShare = 0.15, kLeastSignificance = 25;
  const DelayFit fit = best_delay(by_group);
  if (fit.chi_squared > -kLeastSignificance) return false;
  has_estimates_ = true;
  bool moved = std::abs(fit.frames - delay_frames_) > kFarFrames;
  delay_frames_ = fit.frames;
  knows_delay_ = knows_delay_ || fit.error_frames < kLargestDelayErrorFrames;

  ProbeEvidence of_all;
  for (const ProbeEvidence& evidence : by_group) of_all.add(evidence);
  for (size_t at = 0; at < groups_.size(); ++at) {
    Group& group = groups_[at];
    const auto significance = [&](const ProbeEvidence& evidence) {
      return evidence.score(delay_frames_) / std::sqrt(evidence.information(delay_frames_));
    };
    // A group that says too little by itself takes the gain of all as its guess.
    const bool speaks = significance(by_group[at]) > 3;
    group.is_known = speaks && (group.is_known || significance(by_group[at]) > 1 / kLargestGainError);
    const ProbeEvidence& evidence = speaks ? by_group[at] : of_all;
    if (!(significance(evidence) > 3)) continue;
    const double gain = evidence.score(delay_frames_) / evidence.information(delay_frames_);
    moved = moved || (group.is_known && std::abs(gain / group.optical_gain - 1) > kFarShare);
    group.optical_gain = gain;
  }
  return moved;
}

}  // namespace aortc::adapt
