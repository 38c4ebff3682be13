// Names the side products: the two matrix products that anti-windup needs after a command has left.
#pragma once

#include <cstddef>
#include <iterator>

namespace aortc {

// Their matrices are too large for the loop thread, so the engine holds them and computes the products.
enum class Side { modes, states };
inline constexpr Side kSides[] = {Side::modes, Side::states};
inline constexpr size_t kSideCount = std::size(kSides);

// A plug-in has no states. Its outputs need the basis before the command, and the inverse after it.
inline constexpr Side kPluginBasisSide = kSides[0], kPluginInverseSide = kSides[1];

constexpr size_t index_of(Side side) { return static_cast<size_t>(side); }

}  // namespace aortc
