// The part of Loop that follows its drivers, and knows where each mirror is or that it does not.
#include <algorithm>
#include <cmath>

#include "daemon/loop/loop.hpp"

namespace aortc {
namespace {

// Bounded, so that a flood of peers or reports cannot keep the loop from its frames.
constexpr int kMostNewsPerStep = 32;
// A driver that rounds to its own hardware's counts has not moved the mirror.
constexpr float kNegligibleSteps = 0.01F;

float steps_between(std::span<const float> one, std::span<const float> other,
                    const MirrorParameters& mirror) {
  float most = 0;
  for (size_t at = 0; at < one.size(); ++at)
    most = std::max(most, std::abs(one[at] - other[at]) / mirror.step[at]);
  return most;
}

}  // namespace

std::vector<float> Loop::starting_positions() {
  std::vector<float> positions = parameters_->joined(&MirrorParameters::park);
  for (size_t at = 0; at < output_.mirrors().size(); ++at) {
    MirrorLink& link = *output_.mirrors()[at];
    const MirrorParameters& mirror = parameters_->mirrors[at];
    if (link.last_command().empty()) continue;
    const auto last = decoded(link, link.last_command(), mirror.park);
    if (mirror.can_start_from(last)) {
      copy_values(last, mirror.part_of(positions).data());
    } else {
      link.forget_last_command();
    }
  }
  return positions;
}

void Loop::start_from_last_run() {
  for (size_t at = 0; at < output_.offloads().size(); ++at) {
    MirrorLink* link = output_.offloads()[at].get();
    if (link == nullptr || link->last_command().empty()) continue;
    const auto last = decoded(*link, link->last_command(), corrector_.offload_sum(at));
    all_finite(last) ? corrector_.place_offload(at, last) : link->forget_last_command();
  }
  output_.follow_links();
  tape_writer_.keep_up(*parameters_, corrector_);
  const auto ended = [&](Ending ending) {
    return output_.mirrors_where([&](const MirrorLink& link) { return link.last_ending() == ending; }).any();
  };
  undisturbed_ = !ended(Ending::unclean) && !ended(Ending::fault);
  if (!undisturbed_) {
    enter({LoopState::fault, ended(Ending::unclean) ? Cause::unclean_exit : Cause::earlier_fault},
          steady_ns());
  } else {
    enter(output_.unknown().any() ? Condition{LoopState::fault, Cause::position_unknown} : Condition(),
          steady_ns());
  }
  for (const auto links : {output_.mirrors(), output_.offloads()}) {
    for (const auto& link : links) {
      if (link && !link->known()) link->tell_position_unknown();
    }
  }
}

// Returns whether anything happened.
bool Loop::follow_peers(int64_t now_ns) noexcept {
  bool changed = false;
  bool overdue = stalled_since_ns_ && now_ns - *stalled_since_ns_ >= parameters_->safety.frame_timeout_ns;
  for (size_t at = 0; at < output_.mirrors().size(); ++at) {
    for (int news = 0; news < kMostNewsPerStep && follow_mirror(at, now_ns); ++news) changed = true;
    overdue |= output_.mirrors()[at]->overdue(parameters_->safety.frame_timeout_ns, now_ns);
  }
  for (size_t at = 0; at < output_.offloads().size(); ++at) {
    for (int news = 0; news < kMostNewsPerStep && follow_offload(at, now_ns); ++news) changed = true;
  }
  if (overdue && supervisor_.state() != LoopState::fault)
    enter({LoopState::fault, Cause::mirror_stalled}, now_ns);
  if (close_when_able_) close(parameters_->all_mirrors(), Cause::start, now_ns);
  greet();
  return changed;
}

// Before its mirror moves, a new peer is sent the present command.
void Loop::greet() noexcept {
  if ((listening() & ~output_.mirrors_where(&MirrorLink::greeted)).none()) return;
  publish_status();
  send_on_own_clock();
}

bool Loop::follow_mirror(size_t mirror, int64_t now_ns) noexcept {
  using enum MirrorLink::News;
  MirrorLink& link = *output_.mirrors()[mirror];
  const auto news = link.poll(now_ns);
  if (news == none) return false;
  if ((news == attached || news == shape) && !link.shape().empty()) take_shape(mirror, now_ns);
  output_.follow_links();
  if (news == detached && stalled_[mirror]) {
    // The present command never left, so the next peer must not begin with it.
    if (link.known() && !link.last_command().empty())
      place(mirror, decoded(link, link.last_command(), corrector_.command(mirror)));
    stalled_[mirror] = false;
    if (stalled_.none()) stalled_since_ns_.reset();
  }
  if (supervisor_.state() != LoopState::fault) {
    if (news == detached || !link.known())
      enter({LoopState::fault, news == detached ? Cause::mirror_lost : Cause::position_unknown}, now_ns);
  } else if (supervisor_.cause() == Cause::position_unknown && output_.unknown().none() && undisturbed_ &&
             !parking_) {
    enter({}, now_ns);
    close_when_able_ = options_.start_closed;
  }
  return true;
}

bool Loop::follow_offload(size_t offload, int64_t now_ns) noexcept {
  using enum MirrorLink::News;
  MirrorLink* link = output_.offloads()[offload].get();
  const auto news = link != nullptr ? link->poll(now_ns) : none;
  if (news == none) return false;
  if ((news == attached || news == shape) && !link->shape().empty()) {
    const auto sum = decoded(*link, link->shape(), corrector_.offload_sum(offload));
    all_finite(sum) ? place_offload(offload, sum) : link->refuse_shape(now_ns);
  }
  output_.follow_links();
  return true;
}

void Loop::take_shape(size_t mirror, int64_t now_ns) noexcept {
  MirrorLink& link = *output_.mirrors()[mirror];
  const MirrorParameters& parameters = parameters_->mirrors[mirror];
  const auto position = decoded(link, link.shape(), corrector_.command(mirror));
  if (!parameters.can_start_from(position)) return link.refuse_shape(now_ns);
  if (!link.greeted()) return place(mirror, position);
  const float steps = steps_between(position, corrector_.command(mirror), parameters);
  if (steps <= kNegligibleSteps) return;
  place(mirror, position);
  if (steps > 1 && supervisor_.state() != LoopState::fault)
    enter({LoopState::fault, Cause::mirror_moved}, now_ns);
}

// Valid until the next call.
std::span<const float> Loop::decoded(const MirrorLink& link, std::span<const std::byte> sent,
                                     std::span<const float> present) noexcept {
  const auto values = std::span(decoded_).first(present.size());
  copy_values(present, values.data());
  link.wire().decode(sent, values);
  return values;
}

// All or nothing. A flatten may leave other mirrors unknown, since each may need a file of its own.
Refusal Loop::place_as_stated(const MirrorOrder& order) noexcept {
  const auto link_of = [&](const StatedPosition& stated) -> MirrorLink& {
    return *(stated.of_offload ? output_.offloads() : output_.mirrors())[stated.place];
  };
  MirrorSet unknown = output_.unknown();
  for (const StatedPosition& stated : order.from) {
    if (link_of(stated).known()) return Refusal::position_known;
    if (stated.values.empty() && link_of(stated).last_command().empty()) return Refusal::no_last_command;
    if (!stated.of_offload) unknown[stated.place] = false;
  }
  if (order.order == Order::close && order.mirrors.any()) {
    if (const Refusal refusal = obstacle_to_closing(); refusal != Refusal::none) return refusal;
  }
  if (unknown.any() && (order.from.empty() || order.order == Order::close)) return Refusal::position_unknown;
  for (const StatedPosition& stated : order.from) {
    const MirrorLink& link = link_of(stated);
    const auto present =
        stated.of_offload ? corrector_.offload_sum(stated.place) : corrector_.command(stated.place);
    const auto position = stated.values.empty() ? decoded(link, link.last_command(), present) : stated.values;
    stated.of_offload ? place_offload(stated.place, position) : place(stated.place, position);
  }
  output_.follow_links();
  return Refusal::none;
}

void Loop::place(size_t mirror, std::span<const float> position) noexcept {
  output_.mirrors()[mirror]->place(position);
  if (std::ranges::equal(position, corrector_.command(mirror))) return;
  play_placement(mirror, position);
  tape_writer_.placement(step_of(StepKind::place, MirrorSet().set(mirror)), *parameters_, corrector_);
}

void Loop::play_placement(size_t mirror, std::span<const float> position) noexcept {
  corrector_.place(mirror, position);
  prepare_carry();
}

void Loop::place_offload(size_t offload, std::span<const float> sum) noexcept {
  output_.offloads()[offload]->place(sum);
  corrector_.place_offload(offload, sum);
}

// An order that comes just after a driver has connected waits for the driver's first report.
bool Loop::awaits_peer(int64_t now_ns) const noexcept {
  const auto awaited = [&](const auto& link) { return link && link->is_about_to_attach(now_ns); };
  return engaged_.none() && (std::ranges::any_of(output_.mirrors(), awaited) ||
                             std::ranges::any_of(output_.offloads(), awaited));
}

}  // namespace aortc
