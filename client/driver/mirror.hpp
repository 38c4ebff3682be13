// What is behind an aortc_mirror: it waits for commands, passes them through the SlewLimiter, and times the
// steps and the reports. See "Reports" in docs/messages.md.
#pragma once

#include "client/driver/driver_links.hpp"
#include "client/driver/slew_limiter.hpp"

namespace aortc::driver {

// The methods are those of aortc.h, and throw InputError.
class Mirror {
 public:
  explicit Mirror(const MirrorSetup& setup);

  const MessageHeader& shape() const noexcept { return shape_; }
  bool receive(aortc_command& command, int64_t deadline_ns);
  void applied() noexcept;

 private:
  SlewLimiter::Shape accept(SlewLimiter::Shape command);
  aortc_command hand_over(SlewLimiter::Shape values, bool commanded) noexcept;
  void report(SlewLimiter::Shape shape) noexcept;

  const MessageHeader shape_;
  const bool spin_;
  const int64_t period_ns_;
  SlewLimiter limiter_;
  const std::unique_ptr<CommandInput> input_;

  MessageHeader target_;              // the header of the last command that was accepted
  MessageHeader report_;              // tells of the last command that was applied
  SlewLimiter::Shape handed_over_;    // empty once it is applied
  bool handed_over_command_ = false;  // as opposed to a further step towards one
  int64_t next_step_ns_ = 0, next_shape_report_ns_ = 0;
};

}  // namespace aortc::driver
