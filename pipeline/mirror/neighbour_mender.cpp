#include "pipeline/mirror/neighbour_mender.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "pipeline/mirror/rounding.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {

NeighbourMender::NeighbourMender(size_t actuators) : lower_(actuators), upper_(actuators) {
  for (Axis& axis : axes_) {
    axis.last.resize(actuators * Lines::kLanes);
    axis.next.resize(actuators * Lines::kLanes);
  }
}

void NeighbourMender::start_from(const NeighbourLimit& limit, std::span<const float> last) noexcept {
  largest_ = limit.largest;
  for (size_t which = 0; which < axes_.size(); ++which) {
    Axis& axis = axes_[which];
    axis.lines = &limit.lines[which];
    std::fill_n(axis.last.begin(), axis.lines->starts.back(), NAN);
    std::fill_n(axis.next.begin(), axis.lines->starts.back(), NAN);
    for (size_t at = 0; at < last.size(); ++at) axis.last[axis.lines->places[at]] = last[at];
  }
  std::ranges::fill(lower_, -FLT_MAX);
  std::ranges::fill(upper_, FLT_MAX);
  const auto bound_by = [&](uint32_t at, float neighbour) {
    lower_[at] = std::max(lower_[at], neighbour);
    upper_[at] = std::min(upper_[at], neighbour);
  };
  for (const auto& [one, other] : limit.pairs) {
    bound_by(one, last[other]);
    bound_by(other, last[one]);
  }
  const float largest = largest_;
  for (float& bound : lower_) bound = -sum_rounded_down(-bound, largest);
  for (float& bound : upper_) bound = sum_rounded_down(bound, largest);
}

// Mending one pair can part the next. A sweep follows such a chain along a whole line, and four follow it
// across a disc or past a hole.
void NeighbourMender::mend(std::span<float> next) noexcept {
  constexpr size_t kSweeps = 4;
  const auto& row_places = axes_[0].lines->places;
  for (size_t at = 0; at < next.size(); ++at) axes_[0].next[row_places[at]] = next[at];
  for (size_t swept = 0; swept < kSweeps; ++swept) {
    Axis& from = axes_[swept % 2];
    Axis& to = axes_[1 - swept % 2];
    sweep(from);
    for (size_t at = 0; at < next.size(); ++at)
      to.next[to.lines->places[at]] = from.next[from.lines->places[at]];
  }
  for (size_t at = 0; at < next.size(); ++at) next[at] = axes_[0].next[row_places[at]];

  // The last sweep has left the columns safe. A chain that winds further is cut by letting no actuator count
  // on its neighbours' moves, so that it advances a link a frame.
  const std::array<float, 2> leeways{INFINITY, 0};
  const float leeway = leeways[static_cast<size_t>(has_breach(axes_[0]))];
  for (size_t at = 0; at < next.size(); ++at)
    next[at] = clamped(next[at], lower_[at] - leeway, upper_[at] + leeway);
}

// A sweep goes to the end of each line and back, which leaves all of that line's pairs within the limit.
void NeighbourMender::sweep(Axis& axis) const noexcept {
  const auto& starts = axis.lines->starts;
  const auto follow = [&](size_t rank, size_t leading_rank) {
    const size_t shorter = std::max(rank, leading_rank);
    give_way(&axis.next[starts[leading_rank]], largest_, &axis.last[starts[rank]],
             std::span(axis.next).subspan(starts[rank], starts[shorter + 1] - starts[shorter]));
  };
  const size_t ranks = starts.size() - 1;
  for (size_t rank = 1; rank < ranks; ++rank) follow(rank, rank - 1);
  for (size_t rank = ranks - 1; rank > 0; --rank) follow(rank - 1, rank);
}

bool NeighbourMender::has_breach(const Axis& axis) const noexcept {
  const auto& starts = axis.lines->starts;
  bool breach = false;
  for (size_t rank = 1; rank + 1 < starts.size(); ++rank) {
    breach |= any_further_apart(&axis.next[starts[rank - 1]], largest_,
                                std::span(axis.next).subspan(starts[rank], starts[rank + 1] - starts[rank]));
  }
  return breach;
}

}  // namespace aortc
