#include "pipeline/mirror/wire_format.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {
namespace {

// Halves always round up, so that a step of whole counts stays whole.
double count_of(float value, const WireFormat& wire) {
  return std::floor(value * wire.scale + wire.zero + 0.5);
}

}  // namespace

bool WireFormat::can_encode(float value) const noexcept {
  bool fits = std::isfinite(value);
  with_value_type(dtype, [&]<class Type>(Type) {
    if constexpr (std::is_integral_v<Type>) {
      const double count = count_of(value, *this);
      fits = count >= std::numeric_limits<Type>::lowest() && count <= std::numeric_limits<Type>::max();
    }
  });
  return fits;
}

std::span<const std::byte> WireFormat::encode(std::span<const float> command,
                                              std::span<std::byte> scratch) const noexcept {
  if (!counts() && pixels.empty()) return std::as_bytes(command);
  with_value_type(dtype, [&]<class Type>(Type) {
    auto* sent = reinterpret_cast<Type*>(scratch.data());
    for (size_t at = 0; at < command.size(); ++at) {
      const size_t place = pixels.empty() ? at : pixels[at];
      if (place == ActuatorMap::kNowhere) continue;
      sent[place] = static_cast<Type>(std::is_integral_v<Type> ? count_of(command[at], *this) : command[at]);
    }
  });
  return scratch;
}

void WireFormat::decode(std::span<const std::byte> sent, std::span<float> command) const noexcept {
  with_value_type(dtype, [&]<class Type>(Type value) {
    for (size_t at = 0; at < command.size(); ++at) {
      const size_t place = pixels.empty() ? at : pixels[at];
      if (place == ActuatorMap::kNowhere) continue;
      std::memcpy(&value, &sent[place * sizeof value], sizeof value);
      if constexpr (!std::is_integral_v<Type>) {
        command[at] = static_cast<float>(value);
      } else if (count_of(command[at], *this) != value) {
        const double exact = (value - zero) / scale;
        command[at] = std::abs(exact) <= FLT_MAX ? static_cast<float>(exact) : INFINITY;
      }
    }
  });
}

}  // namespace aortc
