#include "client/driver/sdk_mirror.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <utility>

#include "base/array.hpp"
#include "base/clock.hpp"
#include "client/driver/descriptor_wait.hpp"
#include "pipeline/mirror/ramp_period.hpp"

namespace aortc::driver {

SdkMirror::SdkMirror(MirrorSetup setup, const aortc_sdk& sdk)
    : setup_(std::move(setup)),
      ramp_period_ns_(ramp_period_ns(setup_.period_ns)),
      record_(sdk.serial),
      shape_(record_.starting_shape(setup_.link.shape.width, sdk)),
      shape_for_sdk_(shape_.size()) {}

void SdkMirror::connect(uint32_t actuators) {
  if (link_ || ramp_) throw InputError({}, "mirror", "found it connected, expected one call to connect it");
  if (actuators != shape_.size()) {
    throw InputError(
        {}, "actuators",
        fmt::format("found {} in the configuration, expected the SDK's {}", shape_.size(), actuators));
  }
  record_.begin(shape_);
  const std::span position = std::as_bytes(std::span(shape_));
  setup_.position.assign(position.begin(), position.end());
  link_.emplace(setup_);
}

aortc_result SdkMirror::receive(const double*& shape, int64_t deadline_ns) {
  if (!link_ && !ramp_)
    throw InputError({}, "mirror", "found it not connected, expected a call to connect it");
  if (std::exchange(unrecorded_, false)) record_.note_applied(shape_);
  const aortc_result result = next_shape(deadline_ns);
  if (result == AORTC_OK) shape = shape_for_sdk_.data();
  return result;
}

aortc_result SdkMirror::next_shape(int64_t deadline_ns) {
  // A driver that died may have applied one step more than it recorded. The starting shape takes that back,
  // before the daemon is told where the mirror is.
  if (!std::exchange(started_, true)) return hand_over(shape_.data());
  if (stopping_) return next_step_to_zero(deadline_ns);
  aortc_command command;
  return link_->receive(command, deadline_ns) ? hand_over(command.values) : AORTC_AGAIN;
}

aortc_result SdkMirror::next_step_to_zero(int64_t deadline_ns) {
  if (!ramp_) begin_ramp();
  if (all_zero(shape_)) return AORTC_DONE;
  if (const int64_t wait_ns = std::min(next_step_ns_, deadline_ns) - steady_ns(); wait_ns > 0)
    sleep_on(-1, 0, wait_ns);
  const int64_t now_ns = steady_ns();
  if (now_ns < next_step_ns_) return AORTC_AGAIN;
  next_step_ns_ = now_ns + ramp_period_ns_;
  ramp_->note_applied(std::as_bytes(std::span(shape_)));
  return hand_over(ramp_->next_step().data());
}

// The ramp takes ramp_s, or longer if the step limit demands it. Zero may lie outside the mirror's limits.
void SdkMirror::begin_ramp() {
  double farthest = 0;
  for (const float value : shape_) farthest = std::max<double>(farthest, std::abs(value));
  const auto steps =
      static_cast<double>(std::max<int64_t>(seconds_to_ns(setup_.ramp_s) / ramp_period_ns_, 1));
  CommandLimits limits = setup_.limits;
  for (double& step : limits.step) step = std::min(step, std::max<double>(farthest / steps, FLT_MIN));

  const std::vector<float> zero(shape_.size());
  ramp_.emplace(DataType::float32, std::move(limits), std::as_bytes(std::span(shape_)));
  ramp_->aim_at(std::as_bytes(std::span(zero)));
  link_->applied();
  link_.reset();
  next_step_ns_ = steady_ns() + ramp_period_ns_;
}

aortc_result SdkMirror::hand_over(const void* values) noexcept {
  const auto* floats = static_cast<const float*>(values);
  for (size_t at = 0; at < shape_.size(); ++at) shape_for_sdk_[at] = shape_[at] = floats[at];
  unrecorded_ = true;
  return AORTC_OK;
}

}  // namespace aortc::driver
