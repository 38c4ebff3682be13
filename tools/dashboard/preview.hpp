#pragma once

#include <string>
#include <string_view>

namespace aortc::dashboard {

inline constexpr size_t kMostPreviewSide = 512;

// An array message as float32: its width, its height, the step between the pixels that it keeps, and the
// values. Of a larger image it keeps the brightest of each square. A message that is no array has size 0.
std::string preview_of(std::string_view message);

}  // namespace aortc::dashboard
