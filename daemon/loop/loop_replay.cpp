// The part of Loop that follows a recording. It decides nothing: each step says what was decided.
#include "daemon/loop/loop.hpp"

namespace aortc {

Loop::Loop(const Parameters& parameters, const LoopOptions& options, Inbox& inbox, LoopReport& report)
    : Loop(parameters, nullptr, LoopPorts(), options, inbox, report) {}

bool Loop::play(const Step& step, const std::function<void(const Corrector&)>& inspect) {
  if (step.kind == StepKind::state) return true;
  if (!step.sends()) {
    act(step.kind, step.mirrors);
    return true;
  }
  if (step.kind == StepKind::command) {
    send_on_own_clock(step.mirrors, step.ramp_ns);
    inspect(corrector_);
    return true;
  }

  const int64_t deadline_ns = steady_ns() + options_.engine_timeout_ns;
  if (!run_engine(deadline_ns)) return false;
  steer(step);
  corrector_.conclude();
  if (!update_law(deadline_ns).has_value()) return false;
  corrector_.offload(
      [&](size_t offload, std::span<const float>) { return (step.offloaded >> offload & 1U) != 0; });
  inspect(corrector_);
  engine_->rearm();
  prepare_carry();
  return true;
}

}  // namespace aortc
