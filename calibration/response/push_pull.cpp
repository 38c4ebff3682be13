#include "calibration/response/push_pull.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "calibration/response/settled_frames.hpp"
#include "cli/progress.hpp"

namespace aortc::calibration::response {
namespace {

using Eigen::Index;

constexpr int64_t kBatchValues = 1 << 20;  // each renewal of the lease sends them again
constexpr int64_t kMostSequenceValues = 1 << 25;
constexpr int64_t kMostResponseValues = 1 << 30;
constexpr float kMostSwingFrames = 1000;
constexpr float kFollowedWithin = 0.25F;  // of a poke's size
constexpr int kMostFruitlessRounds = 5;
constexpr int kMostUnsteadyRetries = 3;  // after which a pattern is taken to be noisy by nature

class PushPull {
 public:
  PushPull(PokeDriver& driver, const PokeHeadroom& headroom, const Patterns& patterns,
           const PushPullPlan& plan)
      : driver_(driver),
        headroom_(headroom),
        patterns_(patterns),
        plan_(plan),
        shares_(patterns.count),
        played_(patterns.count),
        pairs_(patterns.count),
        unsteady_retries_(patterns.count),
        weights_(Eigen::VectorXd::Zero(patterns.count)) {}

  Responses measure(const std::function<bool(const Responses&)>& is_enough) && {
    prepare();
    for (responses_.repeats = plan_.repeats;; responses_.repeats += 2) {
      complete_repeats();
      estimate_variances();
      if (is_enough(responses_)) return std::move(responses_);
    }
  }

 private:
  void complete_repeats() {
    size_t missing = 0;
    for (const Index at : pending_patterns()) missing += responses_.repeats - pairs_[at];
    progress_.emplace(fmt::format("{}s, to repeat {}", patterns_.kind, responses_.repeats), missing);
    int fruitless_rounds = 0;
    for (auto pending = pending_patterns(); !pending.empty(); pending = pending_patterns()) {
      const size_t gained = play_round(pending);
      fruitless_rounds = gained == 0 ? fruitless_rounds + 1 : 0;
      if (fruitless_rounds == kMostFruitlessRounds) give_up(pending[0]);
      // If most patterns failed, each push and pull is held twice as long. That makes up for lost frames, and
      // for limits that slow the mirror more than expected.
      if (2 * gained < pending.size() && sequence_values(2 * hold_frames_) <= kMostSequenceValues)
        hold_frames_ *= 2;
    }
  }

  // The scatter within a pose misses slow noise such as turbulence, which the scatter between repeats shows.
  void estimate_variances() {
    const auto repeats = static_cast<double>(responses_.repeats);
    const double within = freedom_ > 0 ? squares_ / static_cast<double>(freedom_) : 0;
    const double between =
        repeats > 1 && weights_.sum() > 0 ? repeat_squares_ * repeats / (repeats - 1) / weights_.sum() : 0;
    responses_.has_variances = freedom_ > 0 || repeats > 1;
    responses_.variances = weights_ * (std::max(within, between) / repeats / repeats);
  }

  int64_t sequence_values(int64_t hold_frames) const { return 2 * hold_frames * driver_.rest().size(); }

  void prepare() {
    if (const Index values = patterns_.count * (driver_.slopes() + driver_.rest().size());
        values > kMostResponseValues) {
      throw InputError("--pattern", "",
                       fmt::format("found {} patterns times slopes and actuators, expected at most {}",
                                   values, kMostResponseValues));
    }
    float swing_frames = 1;
    for (Index at = 0; at < patterns_.count; ++at) {
      const Shape poke = patterns_.poke(at);
      shares_[at] = headroom_.fitting_share(poke, patterns_.name(at));
      swing_frames = std::max(swing_frames, shares_[at] * headroom_.swing_frames(poke));
      if (shares_[at] < 1) ++responses_.reduced;
      played_[at] = !poke.isZero(0);
    }
    if (swing_frames > kMostSwingFrames) {
      throw InputError(
          "--amplitude", "",
          fmt::format("found that limits.step needs {:.0f} frames from push to pull, expected at "
                      "most {}",
                      swing_frames, kMostSwingFrames));
    }
    hold_frames_ = static_cast<int64_t>(std::ceil(swing_frames)) - 1 + plan_.wait_frames + plan_.frames;
    if (sequence_values(hold_frames_) > kMostSequenceValues) {
      throw InputError("--frames", "",
                       fmt::format("found poses of {} frames with the wait, expected at most {}",
                                   hold_frames_, kMostSequenceValues / sequence_values(1)));
    }
    responses_.slopes.setZero(patterns_.count, driver_.slopes());
    responses_.commands.setZero(patterns_.count, driver_.rest().size());
  }

  std::vector<Index> pending_patterns() const {
    std::vector<Index> pending;
    for (Index at = 0; at < patterns_.count; ++at) {
      if (played_[at] && pairs_[at] < responses_.repeats) pending.push_back(at);
    }
    return pending;
  }

  // Returns how many of the patterns gained a pair.
  size_t play_round(std::span<const Index> pending) {
    const auto batch =
        static_cast<size_t>(std::max<int64_t>(kBatchValues / sequence_values(hold_frames_), 1));
    size_t gained = 0;
    for (size_t first = 0; first < pending.size(); first += batch)
      gained += play_batch(pending.subspan(first, std::min(batch, pending.size() - first)));
    return gained;
  }

  // Every other repeat pulls first, so that a steady drift cancels.
  float first_sign(Index pattern) const { return pairs_[pattern] % 2 == 0 ? 1 : -1; }

  size_t play_batch(std::span<const Index> batch) {
    Rows sequence(2 * hold_frames_ * std::ssize(batch), driver_.rest().size());
    for (Index place = 0; place < std::ssize(batch); ++place) {
      const Shape poke = first_sign(batch[place]) * shares_[batch[place]] * patterns_.poke(batch[place]);
      sequence.middleRows(2 * place * hold_frames_, hold_frames_).rowwise() = poke.transpose();
      sequence.middleRows((2 * place + 1) * hold_frames_, hold_frames_).rowwise() = -poke.transpose();
    }
    driver_.play(sequence);

    // The sequence starts at the row that the frame counter selects. The pair already under way is skipped,
    // and is measured when the sequence wraps around.
    const auto hold = static_cast<uint64_t>(hold_frames_);
    Look look = driver_.next();
    const uint64_t first_pair = look.frame / (2 * hold);
    while (look.frame / (2 * hold) == first_pair) look = driver_.next();
    std::vector<bool> gained(batch.size());
    for (size_t played = 0; played < batch.size(); ++played) {
      const uint64_t pair = look.frame / (2 * hold);
      PushPullPair halves;
      for (; look.frame / (2 * hold) == pair; look = driver_.next())
        halves[look.frame / hold % 2].take(look, plan_.wait_frames);
      const size_t place = pair % batch.size();
      gained[place] = gained[place] || add_pair(batch[place], halves);
    }
    return std::ranges::count(gained, true);
  }

  bool add_pair(Index pattern, const PushPullPair& halves) {
    if (2 * std::min(halves[0].frames, halves[1].frames) < plan_.frames) return false;
    const float scale = first_sign(pattern) / (2 * shares_[pattern]);
    const Shape sent = scale * (halves[0].command - halves[1].command);
    const Shape poke = patterns_.poke(pattern);
    const Shape expected = headroom_.coupled(poke);
    command_mismatch_ =
        (sent - expected).norm() > kFollowedWithin * std::max(expected.norm(), 0.1F * poke.norm());
    if (command_mismatch_) return false;
    if (scatter_.is_unsteady(halves) && unsteady_retries_[pattern]++ < kMostUnsteadyRetries) return false;
    unsteady_retries_[pattern] = 0;

    // The means are kept by Welford's algorithm, since the number of repeats is not known in advance.
    const auto pairs = static_cast<float>(++pairs_[pattern]);
    responses_.commands.row(pattern) += (sent.transpose() - responses_.commands.row(pattern)) / pairs;
    const Eigen::RowVectorXf departure =
        scale * (halves[0].mean - halves[1].mean).transpose() - responses_.slopes.row(pattern);
    responses_.slopes.row(pattern) += departure / pairs;
    repeat_squares_ += departure.cast<double>().squaredNorm() * (pairs - 1) / pairs;
    for (const SettledFrames& half : halves) {
      weights_[pattern] += std::pow(double{scale}, 2) / static_cast<double>(half.frames);
      squares_ += half.squares;
      freedom_ += half.frames - 1;
    }
    progress_.value().advance();
    return true;
  }

  [[noreturn]] void give_up(Index pattern) const {
    throw std::runtime_error(fmt::format(
        "{} {} could not be measured: {}", patterns_.kind, pattern,
        command_mismatch_
            ? "the commands do not follow the pokes; is --amplitude too small for the drive counts?"
            : "too many frames are lost, or the mirror does not come to rest"));
  }

  PokeDriver& driver_;
  const PokeHeadroom& headroom_;
  const Patterns& patterns_;
  const PushPullPlan plan_;
  std::vector<float> shares_;  // of each pattern, that fit the limits
  std::vector<bool> played_;
  std::vector<int64_t> pairs_;         // measured so far
  std::vector<int> unsteady_retries_;  // unsteady pairs in a row
  Eigen::VectorXd weights_;            // the variance of the sum of a pattern's pairs, if one frame's is 1
  UnsteadyPairDetector scatter_;
  std::optional<Progress> progress_;
  int64_t hold_frames_ = 0;
  Responses responses_;
  double squares_ = 0, repeat_squares_ = 0;  // within poses, and between repeats
  int64_t freedom_ = 0;
  bool command_mismatch_ = false;
};

}  // namespace

Responses push_and_pull(PokeDriver& driver, const PokeHeadroom& headroom, const Patterns& patterns,
                        const PushPullPlan& plan, const std::function<bool(const Responses&)>& is_enough) {
  return PushPull(driver, headroom, patterns, plan).measure(is_enough);
}

}  // namespace aortc::calibration::response
