#include "calibration/feedback/replay.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

namespace aortc::calibration::feedback {
namespace {

// The latest values of a signal, to be read through a delay.
template <class Level>
class History {
 public:
  explicit History(const Level& start) { levels_.fill(start); }

  const Level& last() const { return at_age(1); }
  Level delayed(double frames) const {
    const auto whole = static_cast<size_t>(frames);
    const double late_share = frames - static_cast<double>(whole);
    return (1 - late_share) * at_age(whole) + late_share * at_age(whole + 1);
  }
  void push(const Level& level) { levels_[next_++ % levels_.size()] = level; }
  void shift(double by) {
    for (Level& level : levels_) level += by;
  }

 private:
  const Level& at_age(size_t age) const { return levels_[(next_ - age) % levels_.size()]; }

  std::array<Level, std::bit_ceil(size_t{kMaxDelayFrames} + 1)> levels_;
  size_t next_ = 0;
};

// The first slot that counts of the unbroken stretch that begins at `first`. Until then the tried loops
// recover from the gap. Low gains take the longest, so counting their recovery would favour high ones.
size_t first_settled_slot(const Recording& recording, size_t first) {
  constexpr size_t kSettlingFrames = 200;
  const auto rest = std::span(recording.slots).subspan(first + 1);
  const auto length = static_cast<size_t>(std::ranges::find(rest, Recording::Slot::resumed) - rest.begin());
  return first + 1 + std::min(kSettlingFrames, length / 2);
}

}  // namespace

double highest_safe_gain(const IntegratorLoop& loop, double gain_margin_db, double phase_margin_deg) {
  // The search goes upwards from low gains, because the margins of an unstable loop mean nothing.
  constexpr int kSteps = 300;
  constexpr double kRatio = 1.02;
  double safe = 0;
  for (int below_one = kSteps; below_one >= 0; --below_one) {
    const double gain = std::pow(kRatio, -below_one);
    const Law law = Law::integrator(gain, loop.leak, loop.assumed_delay_frames);
    const Margins margins = margins_of(curve_in_theory(law, loop.plant));
    if (margins.gain_db < gain_margin_db || margins.phase_deg < phase_margin_deg) break;
    safe = gain;
  }
  return safe;
}

Trials replayed_variances(const Recording& recording, size_t mode, const IntegratorLoop& loop,
                          const Trials& gains) {
  using Slot = Recording::Slot;
  const Plant& plant = loop.plant;
  History<double> real(recording.applied[mode]);
  History<Trials> tried(Trials::Constant(recording.applied[mode]));
  Trials residual = Trials::Zero(), squares = Trials::Zero();
  double counted = 0;
  size_t settled = 0;
  for (size_t at = 0; at < recording.slots.size(); ++at) {
    const Slot slot = recording.slots[at];
    const double applied = recording.applied[at * recording.modes + mode];
    if (slot == Slot::resumed) {
      // The tried loops stand still across the gap. In a faint mode the real one's move is mostly noise.
      real.shift(applied - real.last());
      settled = first_settled_slot(recording, at);
    } else if (slot == Slot::measured) {
      double open_loop = recording.products[at * recording.modes + mode] -
                         plant.optical_gain * real.delayed(plant.delay_frames);
      if (loop.assumed_delay_frames) open_loop += real.delayed(*loop.assumed_delay_frames);
      residual = open_loop + plant.optical_gain * tried.delayed(plant.delay_frames);
      if (at >= settled) {
        squares += residual.square();
        ++counted;
      }
    }
    Trials output = tried.last();
    if (slot == Slot::measured || slot == Slot::lost) {  // a lost frame repeats the residual before it
      output = (1 - loop.leak) * output - gains * residual;
      if (loop.assumed_delay_frames)
        output += gains * (tried.delayed(*loop.assumed_delay_frames) - tried.last());
    }
    tried.push(output);
    real.push(applied);
  }
  return squares / counted;
}

}  // namespace aortc::calibration::feedback
