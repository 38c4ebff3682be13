#include "adapt/sky/actuator_watch.hpp"

#include <cmath>
#include <set>

#include "adapt/sky/series.hpp"
#include "base/quantile.hpp"

namespace aortc::adapt {
namespace {

constexpr double kLeastFollowedLeverage = 0.02;
constexpr double kLeastJudgedLeverage = 0.15;  // below it, the basis cannot tell neighbours apart
constexpr double kLeastSeenShare = 0.7;        // of the leverage
constexpr double kMostNoiseOverMedian = 3;
constexpr double kLargestShareOfSpreadMode = 0.25;
constexpr double kLeastMirrorResponse = 0.3;

// The test is between these two shares of an actuator's response being lost. The margins allow for
// cross-talk.
constexpr double kHealthyLoss = 0.3, kSilentLoss = 0.9;
constexpr double kLeastLossError = 0.15;
constexpr double kEvidenceToReport = 14, kMostEvidence = 2 * kEvidenceToReport, kEvidenceToSuspect = 1;
constexpr double kMostGain = 0.75 * kEvidenceToReport;  // so that no single block decides
constexpr double kKeptEachTurn = 0.95;
constexpr double kLeverageThatWindsUp = 0.75, kRimLeverageOverMedian = 1.5;
constexpr double kWoundUpOverMedian = 4;  // in mean square
constexpr double kNeighbourOverlap = 0.3;

constexpr double kProductsForTurn = 2e9;
constexpr size_t kWindUpSamples = 16;
constexpr size_t kMostListed = 256;

std::set<Eigen::Index> slaves_of(const Settings& settings, const std::string& mirror) {
  const std::string key = "mirrors." + mirror + ".slaves";
  std::set<Eigen::Index> slaves;
  if (!settings.has(key)) return slaves;
  const Array table = settings.array(key);
  for (size_t at = 0; at < table.values.size(); at += 3) slaves.insert(std::lround(table.values[at]));
  return slaves;
}

}  // namespace

// Changes from frame to frame, which hide most of the turbulence, as (frames, scaled modes).
struct ActuatorWatch::Echo {
  Eigen::MatrixXf probe;                 // as late as the sensor sees it
  Eigen::MatrixXf unexplained;           // the sensed residual, less each mode's response to its own probe
  std::vector<double> mirror_responses;  // the median of those responses
};

ActuatorWatch::ActuatorWatch(const Settings& settings, const ControlSpace& space)
    : space_(space), mirror_of_mode_(space.shapes().cols()) {
  Eigen::ArrayXf largest_shares = Eigen::ArrayXf::Zero(space.shapes().cols());
  for (size_t index = 0; const MirrorRows& mirror : space.mirrors()) {
    const auto slaves = slaves_of(settings, mirror.name);
    std::vector<double> noise_levels, leverages;
    const size_t first = actuators_.size();
    for (Eigen::Index row = mirror.first; row < mirror.first + mirror.actuators; ++row) {
      for (Eigen::Index mode = 0; mode < largest_shares.size(); ++mode) {
        const float share = space.shapes()(row, mode) * space.duals()(row, mode);
        if (share <= largest_shares[mode]) continue;
        largest_shares[mode] = share;
        mirror_of_mode_[mode] = index;
      }
      if (space.leverages()[row] < kLeastFollowedLeverage) continue;
      actuators_.push_back({.mirror = index, .row = row});
      leverages.push_back(space.leverages()[row]);
      noise_levels.push_back(space.noise_levels()[row]);
    }
    // Where light is poor the control matrix drops or damps the response, which looks like silence.
    const double most_noise = kMostNoiseOverMedian * median(noise_levels);
    const double winding_leverage =
        std::min(kLeverageThatWindsUp, kRimLeverageOverMedian * median(leverages));
    for (Actuator& actuator : std::span(actuators_).subspan(first)) {
      const double leverage = space.leverages()[actuator.row];
      actuator.would_wind_up = leverage > winding_leverage;
      actuator.is_judged = leverage >= kLeastJudgedLeverage &&
                           !slaves.contains(actuator.row - mirror.first) &&
                           space.seen_leverages()[actuator.row] >= kLeastSeenShare * leverage &&
                           space.noise_levels()[actuator.row] <= most_noise;
    }
    ++index;
  }
  is_spread_ = (largest_shares <= kLargestShareOfSpreadMode).cast<float>();
}

ActuatorWatch::Echo ActuatorWatch::echo_of(const SkyInput& input) const {
  const ModalBlock& block = input.block;
  const auto frames = sample_frames(block.runs, block.frames, longest_lead(input.plants) + 1);
  Echo echo{Eigen::MatrixXf(frames.size(), block.modes), Eigen::MatrixXf(frames.size(), block.modes)};
  Eigen::VectorXf responses = Eigen::VectorXf::Zero(block.modes);
  std::vector<std::vector<double>> by_mirror(space_.mirrors().size());
  for (size_t mode = 0; mode < block.modes; ++mode) {
    const ModePlant& plant = input.plants[mode];
    const auto sensed = block.sensed_of(mode), probe = block.probe_of(mode);
    const double size = space_.mode_sizes()[mode], scale = size / plant.optical_gain;
    const double late = plant.late_share();
    auto sent = echo.probe.col(mode), seen = echo.unexplained.col(mode);
    for (Eigen::Index row = 0; const Eigen::Index at : frames) {
      const size_t then = at - plant.whole_frames();
      sent[row] = static_cast<float>(
          size * ((1 - late) * (probe[then] - probe[then - 1]) + late * (probe[then - 1] - probe[then - 2])));
      seen[row++] = static_cast<float>(scale * (sensed[at] - sensed[at - 1]));
    }
    const float response = seen.dot(sent) / sent.squaredNorm();
    if (std::isfinite(response)) {
      responses[mode] = response;
      by_mirror[mirror_of_mode_[mode]].push_back(response);
    } else {
      sent.setZero();
      seen.setZero();
    }
  }
  for (const auto& own : by_mirror) echo.mirror_responses.push_back(median(own));
  for (size_t mode = 0; mode < block.modes; ++mode) {
    // A mode that is mostly one actuator would explain that actuator's silence away.
    const double response =
        is_spread_[mode] > 0 ? responses[mode] : echo.mirror_responses[mirror_of_mode_[mode]];
    echo.unexplained.col(mode) -= static_cast<float>(response) * echo.probe.col(mode);
  }
  return echo;
}

// For each row, whether its commands are much larger than is usual on its mirror.
std::vector<bool> ActuatorWatch::wound_up(const ModalBlock& block) const {
  const Eigen::Map<const Eigen::MatrixXf> applied(block.applied.data(), block.frames, block.modes);
  const Eigen::MatrixXf modal = space_.mode_sizes().asDiagonal() *
                                applied(sample_frames(block.runs, kWindUpSamples), Eigen::all).transpose();
  const Eigen::MatrixXf commands = space_.shapes() * modal;
  std::vector<bool> wound;
  for (const MirrorRows& mirror : space_.mirrors()) {
    const Eigen::VectorXf squares =
        commands.middleRows(mirror.first, mirror.actuators).rowwise().squaredNorm();
    // The lower median is the other actuator of a tip-tilt mirror.
    const double usual = squares.allFinite() ? -median(Eigen::VectorXf(-squares)) : NAN;
    for (const float square : squares) wound.push_back(square >= kWoundUpOverMedian * usual);
  }
  return wound;
}

// A large mirror takes several blocks to go through. Suspects may have up to half of each turn.
std::vector<ActuatorWatch::Actuator*> ActuatorWatch::choose_for_turn(Eigen::Index frames) {
  std::vector<Actuator*> chosen;
  for (Actuator& actuator : actuators_) chosen.push_back(&actuator);
  const auto most =
      static_cast<size_t>(kProductsForTurn / static_cast<double>(frames * space_.shapes().cols())) + 1;
  if (chosen.size() > most) {
    std::ranges::stable_sort(chosen, std::greater(), &Actuator::evidence);
    const auto others = std::find_if(chosen.begin(), chosen.begin() + static_cast<ptrdiff_t>(most / 2),
                                     [](const Actuator* one) { return one->evidence < kEvidenceToSuspect; });
    std::ranges::stable_sort(others, chosen.end(), {}, &Actuator::last_turn);
    chosen.resize(most);
  }
  ++turns_;
  for (Actuator* actuator : chosen) actuator->last_turn = turns_;
  return chosen;
}

void ActuatorWatch::add(const SkyInput& input) {
  if (input.block.probe.empty()) return;
  const Echo echo = echo_of(input);
  const Eigen::Index frames = echo.probe.rows();
  const Eigen::VectorXf probe_squares = echo.probe.colwise().squaredNorm();
  if (frames == 0 || probe_squares.isZero(0)) return;
  const Eigen::ArrayXf unexplained_squares = echo.unexplained.colwise().squaredNorm();
  const Eigen::VectorXf weights = (unexplained_squares > 0).select(unexplained_squares.inverse(), 0);
  const auto wound = wound_up(input.block);

  const auto chosen = choose_for_turn(frames);
  Eigen::MatrixXf shapes(weights.size(), chosen.size()), filters(weights.size(), chosen.size());
  for (Eigen::Index at = 0; const Actuator* actuator : chosen) {
    shapes.col(at) = space_.shapes().row(actuator->row);
    filters.col(at++) = weights.cwiseProduct(space_.duals().row(actuator->row).transpose());
  }
  const Eigen::MatrixXf sent = echo.probe * shapes, missed = echo.unexplained * filters;
  for (Eigen::Index at = 0; at < shapes.cols(); ++at) {
    Actuator& actuator = *chosen[at];
    const double response = echo.mirror_responses[actuator.mirror];
    const Eigen::ArrayXf matched =
        filters.col(at).array() * space_.duals().row(actuator.row).transpose().array();
    const double sent_square = sent.col(at).squaredNorm();
    const double explained_away =
        (matched * is_spread_.array() * shapes.col(at).array().square() * probe_squares.array()).sum();
    const double if_silent = -response * (matched.sum() * sent_square - explained_away);
    if (response < kLeastMirrorResponse || !(if_silent < 0)) continue;
    const double loss = missed.col(at).dot(sent.col(at)) / if_silent;
    // Successive changes share a frame, which makes their sum vary 1.5 times as much.
    const double loss_variance = 1.5 * missed.col(at).squaredNorm() * sent_square /
                                 (static_cast<double>(frames) * if_silent * if_silent);
    double gain = (kSilentLoss - kHealthyLoss) * (loss - (kSilentLoss + kHealthyLoss) / 2) /
                  (loss_variance + kLeastLossError * kLeastLossError);
    // A loop that can move one actuator alone drives a silent one ever harder, and an unlit one hardly at
    // all.
    if (actuator.would_wind_up && !wound[actuator.row]) gain = std::min(gain, 0.0);
    if (std::isfinite(gain)) actuator.take(std::min(gain, kMostGain));
  }
}

void ActuatorWatch::Actuator::take(double gain) {
  evidence = std::clamp(evidence + gain, 0.0, kMostEvidence);
  recent_gain = evidence > 0 ? kKeptEachTurn * recent_gain + gain : 0;
  is_silent = evidence >= kEvidenceToReport || (is_silent && evidence > 0);
}

bool ActuatorWatch::is_explained_by_neighbour(const Actuator& actuator) const {
  return std::ranges::any_of(actuators_, [&](const Actuator& other) {
    if (other.recent_gain <= actuator.recent_gain) return false;
    const double overlap = space_.shapes().row(actuator.row).dot(space_.duals().row(other.row));
    return overlap * overlap >
           kNeighbourOverlap * space_.leverages()[actuator.row] * space_.leverages()[other.row];
  });
}

nlohmann::json ActuatorWatch::silent_actuators() const {
  if (turns_ == 0) return nullptr;
  auto list = nlohmann::json::array();
  for (const Actuator& actuator : actuators_) {
    if (!actuator.is_silent || !actuator.is_judged || is_explained_by_neighbour(actuator)) continue;
    const MirrorRows& mirror = space_.mirrors()[actuator.mirror];
    list.push_back({{"mirror", mirror.name}, {"actuator", actuator.row - mirror.first}});
    if (list.size() == kMostListed) break;
  }
  return list;
}

}  // namespace aortc::adapt
