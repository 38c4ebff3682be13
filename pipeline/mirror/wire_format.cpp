#include "pipeline/mirror/wire_format.hpp"

#include <cmath>
#include <type_traits>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {

std::span<const std::byte> WireFormat::encode(std::span<const float> command,
                                              std::span<std::byte> scratch) const noexcept {
  if (!counts() && pixels.empty()) return std::as_bytes(command);
  with_value_type(dtype, [&]<class Type>(Type) {
    auto* sent = reinterpret_cast<Type*>(scratch.data());
    for (size_t at = 0; at < command.size(); ++at) {
      const size_t place = pixels.empty() ? at : pixels[at];
      if (place == ActuatorMap::kNowhere) continue;
      // Halves always round up, so that a step of whole counts stays whole.
      sent[place] = static_cast<Type>(std::is_integral_v<Type> ? std::floor(command[at] * scale + zero + 0.5)
                                                               : command[at]);
    }
  });
  return scratch;
}

}  // namespace aortc
