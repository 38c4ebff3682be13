#include "adapt/fit/integrator_fit.hpp"

#include <array>

namespace aortc::adapt {

ModeLaw integrator(double gain, double leak) {
  return {LawKind::integrator, Series::Constant(1, gain), Eigen::Vector2d(1, leak - 1)};
}

GainTrials trial_gains(double delay_frames) {
  constexpr float kSpan = 200, kShortOfTheEdge = 0.95F;
  // A leak only widens the margins.
  double safe = 0, unsafe = 2;
  while (unsafe - safe > 1e-4) {
    const double gain = (safe + unsafe) / 2;
    (keeps_margins(integrator(gain, 0), {delay_frames}) ? safe : unsafe) = gain;
  }
  return kShortOfTheEdge * static_cast<float>(safe) * Eigen::pow(kSpan, GainTrials::LinSpaced(-1, 0));
}

GainReplay replay_gains(const ModeData& data, const Stretches& stretches, Eigen::Index split,
                        const GainTrials& gains, double leak) {
  constexpr Eigen::Index kRing = 32;  // a power of two, above the longest delay
  const auto lag = static_cast<Eigen::Index>(data.plant.whole_frames());
  const auto late = static_cast<float>(data.plant.late_share());
  const auto retention = static_cast<float>(1 - leak);
  std::array<GainTrials, kRing> commands;
  const auto command = [&](Eigen::Index frame) -> GainTrials& { return commands[frame & (kRing - 1)]; };

  GainReplay sums;
  for (const Stretch& stretch : stretches) {
    for (Eigen::Index at = stretch.first - lag - 1; at < stretch.first; ++at)
      command(at).setConstant(static_cast<float>(data.applied[at]));
    for (Eigen::Index at = stretch.first; at < stretch.end(); ++at) {
      const GainTrials residual = static_cast<float>(data.open_loop[at]) + (1 - late) * command(at - lag) +
                                  late * command(at - lag - 1);
      command(at) = retention * command(at - 1) - gains * residual;
      (at < split ? sums.before : sums.after) += residual.square();
    }
  }
  return sums;
}

}  // namespace aortc::adapt
