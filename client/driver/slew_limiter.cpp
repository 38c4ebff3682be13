#include "client/driver/slew_limiter.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/error.hpp"

namespace aortc::driver {
namespace {

std::vector<float> finite_floats(const std::vector<double>& values, Rounding rounding) {
  std::vector<float> floats(values.size());
  std::ranges::transform(values, floats.begin(), [&](double value) {
    return to_float32(std::clamp<double>(value, -FLT_MAX, FLT_MAX), rounding);
  });
  return floats;
}

template <class Type>
const Type* values_in(std::span<const std::byte> shape) {
  return reinterpret_cast<const Type*>(shape.data());
}

// The value nearest to `wanted` that is at most `step` from `from`.
template <class Type>
Type rounded_within_step(double wanted, Type from, double step) {
  wanted = std::clamp(wanted, from - step, from + step);
  if constexpr (std::is_integral_v<Type>) {
    return static_cast<Type>(std::round(wanted));
  } else {
    const auto rounded = static_cast<Type>(wanted);
    return std::abs(double{rounded} - from) > step ? std::nextafter(rounded, from) : rounded;
  }
}

}  // namespace

SlewLimiter::SlewLimiter(DataType dtype, CommandLimits limits, Shape position)
    : dtype_(dtype),
      limits_(std::move(limits)),
      float_min_(finite_floats(limits_.min, Rounding::up)),
      float_max_(finite_floats(limits_.max, Rounding::down)),
      float_step_(finite_floats(limits_.step, Rounding::down)),
      position_(limits_.step.size() * value_bytes(dtype)),
      target_(position_.size()),
      stepped_(position_.size()),
      known_(!position.empty()) {
  copy_values(position, position_.data());
}

// One vectorised pass settles nearly every command. Rounding is monotonic, so a rounded move under the step
// shows that the exact move is under it too.
template <class Type>
bool SlewLimiter::is_plainly_safe(const Type* command) const noexcept {
  if constexpr (sizeof(Type) > 2 && !std::is_same_v<Type, float>) {
    return false;  // float32 does not hold these exactly
  } else {
    const Type* from = known_ ? values_in<Type>(position_) : command;
    const float *min = float_min_.data(), *max = float_max_.data(), *step = float_step_.data();
    const size_t count = float_step_.size();
    int safe = 1;
#pragma omp simd reduction(& : safe)
    for (size_t at = 0; at < count; ++at) {
      const float value = command[at];
      safe &= int{value >= min[at]} & int{value <= max[at]} & int{std::abs(value - from[at]) < step[at]};
    }
    return safe != 0;
  }
}

// The daemon ramps a mirror that lies outside its limits back inside them, so a command may be as far out as
// the mirror already is. Where that is not known, the daemon's first command says it.
template <class Type>
void SlewLimiter::check(const Type* command) const {
  const Type* from = values_in<Type>(position_);
  for (size_t at = 0; at < limits_.min.size(); ++at) {
    const double value = command[at], min = limits_.min[at], max = limits_.max[at];
    const bool too_low = value < min && known_ && command[at] < from[at];
    const bool too_high = value > max && known_ && command[at] > from[at];
    if (std::isfinite(value) && !too_low && !too_high) continue;
    const std::string problem = fmt::format(
        "found {} at index {}, expected a finite value from {:.10g} to {:.10g}", command[at], at, min, max);
    if (std::isfinite(value)) throw BeyondLimits({}, "command", problem);
    throw InputError({}, "command", problem);
  }
}

// The straight line keeps to every limit that both of its ends do, that between neighbours included.
template <class Type>
void SlewLimiter::step_towards_target() noexcept {
  const Type *from = values_in<Type>(position_), *to = values_in<Type>(target_);
  const std::vector<double>& step = limits_.step;
  double steps = 0;
  for (size_t at = 0; at < step.size(); ++at) {
    const double move = std::abs(static_cast<double>(to[at]) - from[at]);
    if (move > step[at]) steps = std::max(steps, move / step[at]);
  }
  short_of_target_ = steps > 0;
  auto* stepped = reinterpret_cast<Type*>(stepped_.data());
  for (size_t at = 0; short_of_target_ && at < step.size(); ++at) {
    const double start = from[at];
    stepped[at] = rounded_within_step(start + (to[at] - start) / steps, from[at], step[at]);
  }
}

SlewLimiter::Shape SlewLimiter::accept(Shape command) {
  bool needs_no_steps = false;
  with_value_type(dtype_, [&]<class Type>(Type) {
    needs_no_steps = is_plainly_safe(values_in<Type>(command));
    if (!needs_no_steps) check(values_in<Type>(command));
  });
  short_of_target_ = false;
  if (needs_no_steps || !known_) return command;
  copy_values(command, target_.data());
  return next_step();
}

SlewLimiter::Shape SlewLimiter::next_step() noexcept {
  with_value_type(dtype_, [&]<class Type>(Type) { step_towards_target<Type>(); });
  return short_of_target_ ? stepped_ : target_;
}

void SlewLimiter::note_applied(Shape shape) noexcept {
  copy_values(shape, position_.data());
  known_ = true;
}

}  // namespace aortc::driver
