// The driver's last line of defence: it checks each command, and turns a distant one into steps along a
// straight line. It allocates only when it is constructed, or throws.
#pragma once

#include "base/array.hpp"
#include "base/error.hpp"
#include "client/driver/command_limits.hpp"

namespace aortc::driver {

// A command that is sound, but outside the driver's limits.
struct BeyondLimits : InputError {
  using InputError::InputError;
};

// All shapes are in the sink's format, and aligned for its type.
class SlewLimiter {
 public:
  using Shape = std::span<const std::byte>;

  // Without a position, the first command passes as it is.
  SlewLimiter(DataType dtype, CommandLimits limits, Shape position);

  // Makes the command the target, and returns the shape to apply: the command itself, or one step towards it.
  // Throws InputError, and changes nothing, for a command that may not be applied.
  Shape accept(Shape command);
  // Makes this the target of next_step(), whatever the limits on values are.
  void aim_at(Shape target) noexcept { copy_values(target, target_.data()); }
  // While short of the target, returns the next shape to apply.
  Shape next_step() noexcept;
  // Call it once the mirror has that shape, before the next is asked for.
  void note_applied(Shape shape) noexcept;

  bool short_of_target() const noexcept { return short_of_target_; }
  void drop_target() noexcept { short_of_target_ = false; }
  // Empty while it is not known.
  Shape position() const noexcept { return known_ ? Shape(position_) : Shape(); }

 private:
  template <class Type>
  bool is_plainly_safe(const Type* command) const noexcept;
  template <class Type>
  void check(const Type* command) const;
  template <class Type>
  void step_towards_target() noexcept;

  const DataType dtype_;
  const CommandLimits limits_;
  const std::vector<float> float_min_, float_max_, float_step_;  // rounded inward
  std::vector<std::byte> position_, target_, stepped_;
  bool known_;
  bool short_of_target_ = false;
};

}  // namespace aortc::driver
