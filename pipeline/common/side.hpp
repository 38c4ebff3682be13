#pragma once

#include <cstddef>
#include <iterator>

namespace aortc {

// The products that follow a command. Their matrices are too large for the loop thread, so the engine has
// them.
enum class Side { modes, states };
inline constexpr Side kSides[] = {Side::modes, Side::states};
inline constexpr size_t kSideCount = std::size(kSides);

constexpr size_t index_of(Side side) { return static_cast<size_t>(side); }

}  // namespace aortc
