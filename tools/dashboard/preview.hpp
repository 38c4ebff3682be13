// Shrinks a telemetry array to a preview for the dashboard's page.
#pragma once

#include <string>
#include <string_view>

namespace aortc::dashboard {

inline constexpr size_t kMostPreviewSide = 512;

// Returns float32 values: the width, the height, the binning step, and then the pixels. An image over
// kMostPreviewSide is binned by keeping the brightest pixel of each square. A message that is not an array
// gives size 0.
std::string preview_of(std::string_view message);

}  // namespace aortc::dashboard
