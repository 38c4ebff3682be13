// What the running loop adds to the frame cycle: it decides each frame's step, sends the command, and times,
// records and checks it.
#include "daemon/loop/array_offer.hpp"
#include "daemon/loop/loop.hpp"
#include "daemon/loop/stage_clock.hpp"

namespace aortc {

// The handler of FrameCycle::run_frame for one frame from the cameras.
class Loop::LiveFrame {
 public:
  LiveFrame(Loop& loop, const Arrival& arrival) noexcept
      : loop_(loop),
        arrival_(arrival),
        parameters_(loop.parameters()),
        corrector_(loop.cycle_.corrector()),
        states_(loop.states_),
        report_(loop.report_),
        marks_{.seen_ns = arrival.seen_ns, .started_ns = steady_ns()},
        early_stages_(loop.cycle_.take_stage_times()),
        header_{.frame = arrival.frame, .time_ns = arrival.time_ns} {}

  void warm_cache() const noexcept {
    loop_.checks_.warm_cache();
    for (const auto& link : loop_.output_.mirrors()) link->warm_cache();
  }

  const Step* decide() noexcept {
    Gatherer& gatherer = loop_.gatherer_;
    marks_.finished_ns = steady_ns();
    if (!gatherer.confirm(parameters_)) {
      torn_ = true;
      return nullptr;
    }
    gatherer.settle(/*processed=*/true);
    health_ = {.fresh = gatherer.fresh(), .lit = gatherer.lit(parameters_, loop_.cycle_.buffers())};
    health_.stale = loop_.options_.supervised &&
                    loop_.checks_.is_stale(arrival_, parameters_, marks_.finished_ns) &&
                    states_.state() != LoopState::open && !states_.faulted();
    states_.before_command(health_, arrival_.seen_ns);
    step_ = states_.step_of(StepKind::frame, loop_.listening());
    if (health_.stale) step_.closed = 0;
    step_.frame = arrival_.frame;
    if (loop_.ramp_runs()) step_.ramp_ns = loop_.ramp_clock_.take_elapsed_ns(parameters_, arrival_.seen_ns);
    return &step_;
  }

  void send() noexcept {
    marks_.steered_ns = steady_ns();
    const MirrorSet taken = loop_.output_.send(header_, corrector_, loop_.status());
    marks_.sent_ns = steady_ns();
    report_timing();
    health_.mirror_lagging = loop_.output_.mirrors_where(&MirrorLink::lagging) | states_.stalled();
    loop_.note_delivery(taken, marks_.sent_ns);
  }

  void note_law_updated() noexcept {
    const StageTimes stages = divide_latency(marks_, early_stages_, loop_.cycle_.take_stage_times());
    report_.tell(stages);
    const bool late = loop_.options_.supervised && stages.total_ns() > parameters_.deadline_ns;
    if (!late || arrival_.seen_ns < loop_.next_late_event_ns_) return;
    loop_.next_late_event_ns_ = arrival_.seen_ns + kSecondNs;
    report_.tell({.kind = EventKind::late, .found = {.frame = arrival_.frame}, .stages = stages});
  }

  bool send_offload(size_t offload, std::span<const float> values) noexcept {
    const bool moved = loop_.output_.send_offload(offload, header_, values, marks_.sent_ns);
    if (moved) step_.offloaded |= static_cast<uint16_t>(1U << offload);
    return moved;
  }

  void inspect(bool finite) noexcept {
    const EngineBuffers& buffers = loop_.cycle_.buffers();
    health_.finite = finite;
    if (!finite) report_.non_finite.add();
    if (corrector_.restrained()) report_.neighbour_limited.add();
    if (states_.has_been_restrained(corrector_.restrained(), arrival_.seen_ns))
      report_.tell({.kind = EventKind::neighbour_limit});
    loop_.tape_writer_.frame(step_, arrival_, loop_.cycle_, loop_.gatherer_);
    offer_arrays(header_, parameters_, buffers, corrector_, !arrival_.lent.empty(), report_);
    if (loop_.observer_ != nullptr) loop_.observer_->observe(header_, buffers.slopes);

    const bool integrated = step_.closed != 0 && MirrorSet(step_.mirrors) == parameters_.all_mirrors();
    const bool watched = loop_.options_.supervised && !health_.stale && states_.engaged() != states_.paused();
    first_repeat_ = watched && loop_.checks_.judge(health_, parameters_, buffers, corrector_, integrated,
                                                   arrival_.seen_ns);
    health_.saturated = corrector_.saturated(states_.closed());
    loop_.checks_.note_frame(health_.stale, arrival_.seen_ns);
  }

  // This comes after the cycle, because a change of state needs the engine ready for its next frame.
  void act_on_health() noexcept {
    const MirrorSet was_closed = states_.closed();
    // The flux is known only after the command has left, so a dim frame's correction is taken back.
    const bool went_dim = health_.dim && was_closed.any();
    if (first_repeat_ || went_dim) loop_.act(StepKind::mark, {});
    states_.after_command(health_, parameters_.safety, arrival_.seen_ns);
    if (went_dim || (health_.frozen && was_closed.any())) loop_.act(StepKind::rewind, was_closed);
  }

  bool torn() const noexcept { return torn_; }

 private:
  void report_timing() noexcept {
    step_.utc_ns = utc_ns();
    step_.time_ns = arrival_.time_ns;
    step_.latency_ns = marks_.sent_ns - arrival_.seen_ns;
    Timing timing{.latency_ns = step_.latency_ns};
    if (arrival_.time_ns > 0) timing.age_ns = step_.utc_ns - arrival_.time_ns;
    if (const auto last_ns = loop_.ramp_clock_.last_frame_sent_ns())
      timing.jitter_ns = std::abs(marks_.sent_ns - *last_ns - parameters_.period_ns);
    loop_.ramp_clock_.note_frame_sent(marks_.sent_ns);
    if (timing.latency_ns > parameters_.deadline_ns) report_.late.add();
    report_.tell(timing);
  }

  Loop& loop_;
  const Arrival& arrival_;
  const Parameters& parameters_;
  const Corrector& corrector_;
  LoopStateMachine& states_;
  LoopReport& report_;

  FrameMarks marks_;
  const StageTimes early_stages_;
  MessageHeader header_;
  FrameHealth health_;
  Step step_;
  bool torn_ = false, first_repeat_ = false;
};

void Loop::process(const Arrival& arrival) noexcept {
  if (!cycle_.has_engine()) return gatherer_.settle(/*processed=*/false);
  LiveFrame frame(*this, arrival);
  switch (cycle_.run_frame(arrival.seen_ns + options_.engine_timeout_ns, frame)) {
    case FrameCycle::Outcome::done:
      return frame.act_on_health();
    case FrameCycle::Outcome::dropped:
      return;
    case FrameCycle::Outcome::lost_before_send:
      lose_engine(arrival.seen_ns);
      if (!frame.torn()) gatherer_.settle(/*processed=*/false);
      return;
    case FrameCycle::Outcome::lost_after_send:
      tape_writer_.frame_lost();
      return lose_engine(arrival.seen_ns);
  }
}

}  // namespace aortc
