#include "calibration/response/settled_frames.hpp"

namespace aortc::calibration::response {
namespace {

constexpr size_t kRecentVariances = 64;
constexpr double kUnusualScatter = 4;       // times the median
constexpr double kHarmlessScatter = 0.002;  // of the difference between push and pull

}  // namespace

void SettledFrames::take(const Look& look, int64_t wait_frames) {
  if (command.size() == 0 || look.command != command) {
    *this = {};
    command = look.command;
    arrival_frame_ = look.frame;
    return;
  }
  // The wait counts the frames received. A gap right after the command adds one, because the daemon may have
  // sent the command late.
  if (looks_++ == 0 && look.frame != arrival_frame_ + 1) ++extra_wait_;
  if (looks_ < wait_frames + extra_wait_) return;
  if (frames++ == 0) mean = look.slopes;
  const Eigen::VectorXf departure = look.slopes - mean;
  mean += departure / static_cast<float>(frames);
  squares += departure.dot(look.slopes - mean);
}

bool UnsteadyPairDetector::is_unsteady(const PushPullPair& halves) {
  double largest = 0;
  for (const SettledFrames& half : halves) {
    if (half.frames < 2) continue;
    recent_variances_.push_back(half.squares / static_cast<double>(half.frames - 1));
    largest = std::max(largest, recent_variances_.back());
    if (recent_variances_.size() > kRecentVariances) recent_variances_.pop_front();
  }
  if (!(std::sqrt(largest) > kHarmlessScatter * (halves[0].mean - halves[1].mean).norm())) return false;
  std::vector<double> sorted(recent_variances_.begin(), recent_variances_.end());
  std::ranges::sort(sorted);
  return std::sqrt(largest) > kUnusualScatter * std::sqrt(sorted[(sorted.size() - 1) / 2]);
}

}  // namespace aortc::calibration::response
