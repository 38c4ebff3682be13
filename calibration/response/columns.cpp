#include "calibration/response/columns.hpp"

#include <bit>
#include <random>

#include "base/quantile.hpp"
#include "calibration/matrix/inversion.hpp"

namespace aortc::calibration::response {
namespace {

using Eigen::Index;

constexpr double kDeadBelow = 0.05;  // of the median response
constexpr double kNoiseErrors = 5;
constexpr float kUnalteredWithin = 1e-4F;
constexpr double kWeakestPoke = 0.02;  // of the strongest: anything less is what the stages took away
constexpr float kVanishedBelow = 1e-3F;

// An element of the Hadamard matrix, by Sylvester's construction.
float hadamard_sign(Index pattern, Index place) {
  return std::popcount(static_cast<uint64_t>(pattern & place)) % 2 == 0 ? 1 : -1;
}

// Multiplies by the inverse of the Hadamard matrix, with the fast Walsh-Hadamard transform.
void undo_hadamard(Rows& rows) {
  for (Index span = 1; span < rows.rows(); span *= 2) {
    for (Index row = 0; row < rows.rows(); ++row) {
      if ((row & span) != 0) continue;
      rows.row(row + span) = (rows.row(row) - rows.row(row + span)) / 2;
      rows.row(row) -= rows.row(row + span);
    }
  }
}

// One mirror's pokes. Each actuator has a fixed random sign, so that every Hadamard pattern looks like noise
// and one is as linear as another. Without the signs some would be smooth, and others chequered.
struct ActuatorPokes {
  ActuatorPokes(const PokeHeadroom& headroom, const MirrorParameters& mirror, bool hadamard)
      : first(static_cast<Index>(mirror.first)), sizes(headroom.reach(mirror)) {
    std::mt19937 random;
    for (Index at = 0; at < static_cast<Index>(mirror.actuators); ++at) {
      (sizes[first + at] > 0 ? poked : left_out).push_back(at);
      if (sizes[first + at] > 0 && sizes[first + at] < headroom.amplitude(mirror)) ++reduced;
      if (hadamard && random() % 2 == 0) sizes[first + at] *= -1;
    }
  }

  Patterns one_by_one() const {
    return {"actuator", std::ssize(poked) + std::ssize(left_out),
            [*this](Index at) -> Shape { return sizes[first + at] * Shape::Unit(sizes.size(), first + at); }};
  }

  Patterns all_together() const {
    return {"Hadamard pattern", static_cast<Index>(std::bit_ceil(poked.size())), [*this](Index pattern) {
              Shape poke = sizes;
              for (Index place = 0; place < std::ssize(poked); ++place)
                poke[first + poked[place]] *= hadamard_sign(pattern, place);
              return poke;
            }};
  }

  Index first;
  Shape sizes;
  std::vector<Index> poked, left_out;
  Index reduced = 0;
};

// Sums the signal and the noise, and lists as dead the columns whose response is weak or lost in noise.
// `slopes` and `variances` have a row for each column, and `poked` says which rows were measured.
void judge(const Rows& slopes, const Eigen::VectorXd& variances, const std::vector<Index>& poked,
           Columns& columns) {
  std::vector<double> signals;
  signals.reserve(poked.size());
  for (const Index row : poked) {
    signals.push_back(slopes.row(row).cast<double>().squaredNorm() - variances[row]);
    columns.signal_squares += signals.back();
    columns.noise_squares += variances[row];
  }
  columns.poked = poked.size();
  if (signals.empty()) return;
  const double weakest = kDeadBelow * kDeadBelow * median(signals);
  const double scatter = kNoiseErrors * std::sqrt(2 / static_cast<double>(slopes.cols()));
  for (size_t at = 0; at < poked.size(); ++at) {
    if (signals[at] <= std::max(weakest, scatter * variances[poked[at]])) columns.dead.push_back(poked[at]);
  }
}

// The minimum-norm matrix that turns the commands into the slopes. Both have a row for each actuator.
Rows solve_for_commands(const Rows& commands, const Rows& slopes) {
  const Eigen::VectorXf own = commands.diagonal();
  Rows others = commands;
  others.diagonal().setZero();
  if (others.cwiseAbs().maxCoeff() <= kUnalteredWithin)
    return (own.array() != 0).select(own.cwiseInverse(), 0).asDiagonal() * slopes;
  const auto side = static_cast<size_t>(commands.rows());
  const Array inverse =
      invert_truncated(Array::from({side, side}, {commands.data(), commands.data() + commands.size()}),
                       kWeakestPoke)
          .control;
  return Eigen::Map<const Rows>(inverse.values.data(), commands.rows(), commands.rows()) * slopes;
}

}  // namespace

Columns measure_actuators(PokeDriver& driver, const PokeHeadroom& headroom, const MirrorParameters& mirror,
                          bool hadamard, const PushPullPlan& plan) {
  const auto first = static_cast<Index>(mirror.first);
  const auto actuators = static_cast<Index>(mirror.actuators);
  const auto make = [&](const PokeHeadroom& scaled) {
    const ActuatorPokes pokes(scaled, mirror, hadamard);
    return hadamard ? pokes.all_together() : pokes.one_by_one();
  };
  auto [responses, quality] =
      measure_trusted_responses(driver, headroom, make, plan, "mirror " + mirror.name);
  const ActuatorPokes pokes(headroom.scaled(quality.scale), mirror, hadamard);
  const std::vector<Index>& poked = pokes.poked;
  Columns columns{
      .left_out = pokes.left_out, .reduced = pokes.reduced + responses.reduced, .quality = quality};
  if (hadamard) {
    undo_hadamard(responses.slopes);
    undo_hadamard(responses.commands);
    responses.variances.setConstant(responses.variances.mean() /
                                    static_cast<double>(responses.slopes.rows()));
  }

  Rows slopes = Rows::Zero(actuators, driver.slopes());
  Rows commands = Rows::Zero(actuators, actuators);
  Eigen::VectorXd variances = Eigen::VectorXd::Zero(actuators);
  for (Index place = 0; place < std::ssize(poked); ++place) {
    const Index at = poked[place];
    const Index row = hadamard ? place : at;
    const float size = pokes.sizes[first + at];
    slopes.row(at) = responses.slopes.row(row) / size;
    commands.row(at) = responses.commands.row(row).segment(first, actuators) / size;
    variances[at] = responses.variances[row] / size / size;
  }
  responses = {};
  judge(slopes, variances, poked, columns);
  columns.values = solve_for_commands(commands, slopes);
  return columns;
}

Columns measure_modes(PokeDriver& driver, const PokeHeadroom& headroom, const Array& basis,
                      const PushPullPlan& plan) {
  const Eigen::Map<const Rows> modes(basis.values.data(), static_cast<Index>(basis.shape[0]),
                                     static_cast<Index>(basis.shape[1]));
  Columns columns;
  std::vector<Index> poked;
  for (Index mode = 0; mode < modes.cols(); ++mode) {
    const bool moves = headroom.coupled(modes.col(mode)).norm() > kVanishedBelow * modes.col(mode).norm();
    (moves ? poked : columns.left_out).push_back(mode);
  }
  const auto make = [&](const PokeHeadroom& scaled) {
    return Patterns{"mode", modes.cols(), [&](Index mode) -> Shape {
                      const bool moves = std::ranges::binary_search(poked, mode);
                      return (moves ? scaled.scale_to_amplitude(modes.col(mode)) : 0) * modes.col(mode);
                    }};
  };
  auto [responses, quality] = measure_trusted_responses(driver, headroom, make, plan, "the modes");
  columns.quality = quality;
  columns.reduced = responses.reduced;

  // Modes differ in size, so they are judged as they were poked.
  judge(responses.slopes, responses.variances, poked, columns);
  for (const Index mode : poked) {
    const Shape unit = headroom.coupled(modes.col(mode));
    responses.slopes.row(mode) /= responses.commands.row(mode).dot(unit) / unit.squaredNorm();
  }
  columns.values = std::move(responses.slopes);
  return columns;
}

}  // namespace aortc::calibration::response
