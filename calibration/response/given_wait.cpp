#include "calibration/response/given_wait.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc::calibration::response {
namespace {

// With one poke, a delay of whole periods would pass for none.
constexpr size_t kWaitPokes = 2;
constexpr int64_t kMostWaitTrialFrames = 4;
// The longer wait must cover the delay itself, or a mirror that still moves would pass for noise.
constexpr int64_t kLeastExtraFrames = 32;
constexpr int kMostDoublings = 6;
constexpr double kWholeWithin = 0.01;
constexpr double kShortfallErrors = 4;

// Projects the early response on the late one. The noise is taken from the late one, since a mirror that
// still moves would pass for noise in the other.
bool shows_whole(const Responses& early, const Responses& late) {
  const double noise = late.variances.sum();
  const double total = late.slopes.cast<double>().squaredNorm();
  const double shown = early.slopes.cast<double>().cwiseProduct(late.slopes.cast<double>()).sum();
  const double error = std::sqrt(2 * total * noise / static_cast<double>(late.slopes.size()));
  return std::abs(total - noise - shown) <= kWholeWithin * total + kShortfallErrors * error;
}

}  // namespace

int64_t sufficient_wait_frames(PokeDriver& driver, const PokeHeadroom& headroom, std::span<const Shape> pokes,
                               const PushPullPlan& plan) {
  if (pokes.empty()) return plan.wait_frames;
  const Patterns patterns{"trial poke", static_cast<Eigen::Index>(std::min(pokes.size(), kWaitPokes)),
                          [&](Eigen::Index at) { return pokes[at]; }};
  const auto after = [&](int64_t wait_frames) {
    const PushPullPlan trial{.wait_frames = wait_frames,
                             .frames = std::min(plan.frames, kMostWaitTrialFrames)};
    return push_and_pull(driver, headroom, patterns, trial, [](const Responses&) { return true; });
  };
  const int64_t longest_frames = plan.given_wait_frames << kMostDoublings;
  for (int64_t wait_frames = plan.wait_frames; wait_frames <= longest_frames; wait_frames *= 2) {
    const Responses early = after(wait_frames);
    if (shows_whole(early, after(wait_frames + std::max(wait_frames, kLeastExtraFrames)))) return wait_frames;
  }
  throw std::runtime_error(fmt::format(
      "found the slopes still changing {} frames after a poke, expected them steady after the {} of "
      "--delay: raise it, and check that the source is steady",
      longest_frames, plan.given_wait_frames));
}

}  // namespace aortc::calibration::response
