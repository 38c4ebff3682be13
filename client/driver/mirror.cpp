#include "client/driver/mirror.hpp"

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace aortc::driver {
namespace {

constexpr int64_t kShapeReportEveryNs = 100 * kMillisecondNs;

}  // namespace

Mirror::Mirror(const MirrorSetup& setup)
    : shape_(setup.link.shape),
      spin_(setup.link.spin),
      period_ns_(setup.period_ns),
      limiter_(shape_.dtype, setup.limits, setup.position),
      input_(setup.link.socket ? open_socket_input(setup.link)
                               : open_stream_input(setup.link, setup.position)),
      report_(shape_) {}

bool Mirror::receive(aortc_command& command, int64_t deadline_ns) {
  applied();
  for (Delivery delivery;;) {
    const CommandInput::Event event = input_->poll(delivery);
    if (event == CommandInput::Event::command) {
      const SlewLimiter::Shape values = accept(delivery.values);
      target_ = delivery.header;
      command = hand_over(values, true);
      return true;
    }
    if (event == CommandInput::Event::connected) {
      limiter_.drop_target();  // the new daemon starts from the shape that it is told
      next_shape_report_ns_ = 0;
    }
    const int64_t now_ns = steady_ns();
    if (now_ns >= next_shape_report_ns_) {
      report(limiter_.position());
      next_shape_report_ns_ = now_ns + kShapeReportEveryNs;
    }
    const int64_t step_ns = limiter_.short_of_target() ? next_step_ns_ : INT64_MAX;
    if (now_ns >= step_ns) {
      command = hand_over(limiter_.next_step(), false);
      return true;
    }
    if (event == CommandInput::Event::connected) continue;
    if (now_ns >= deadline_ns) return false;
    if (!spin_ && !input_->sleep(std::min({deadline_ns, step_ns, next_shape_report_ns_}) - now_ns))
      return false;
  }
}

// A daemon with wider limits would go on from the refused command. Once the driver has left, it faults and
// then starts again from the mirror's true shape.
SlewLimiter::Shape Mirror::accept(SlewLimiter::Shape command) {
  try {
    return limiter_.accept(command);
  } catch (const BeyondLimits&) {
    limiter_.drop_target();
    input_->leave(limiter_.position());
    throw;
  }
}

// The copy of the shape and the reading of the clocks wait until here, where they do not delay the mirror.
void Mirror::applied() noexcept {
  if (handed_over_.empty()) return;
  const int64_t now_ns = steady_ns();
  next_step_ns_ = now_ns + period_ns_;
  if (handed_over_command_) {
    report_.time_ns = utc_ns();
    report_.frame = target_.frame;
    report_.sequence = target_.sequence;
    report_.run = target_.run;
    report({});
    next_shape_report_ns_ = now_ns + kShapeReportEveryNs;
  }
  limiter_.note_applied(std::exchange(handed_over_, {}));
}

aortc_command Mirror::hand_over(SlewLimiter::Shape values, bool commanded) noexcept {
  handed_over_ = values;
  handed_over_command_ = commanded;
  return {.values = values.data(),
          .frame = commanded ? target_.frame : 0,
          .time_ns = commanded ? target_.time_ns : 0,
          .generation = target_.generation,
          .sequence = target_.sequence,
          .run = target_.run,
          .state = static_cast<uint16_t>(target_.state),
          .own_clock = !commanded || (target_.flags & kFlagOwnClock) != 0,
          .limited = limiter_.short_of_target()};
}

void Mirror::report(SlewLimiter::Shape shape) noexcept {
  report_.rows = shape.empty() ? 0 : 1;
  input_->report(report_, shape);
}

}  // namespace aortc::driver
