#include "pipeline/geometry.hpp"

#include <spdlog/fmt/fmt.h>

#include <array>
#include <cmath>

#include "config/settings.hpp"

namespace aortc {
namespace {

// x0, y0, width and height, before they are known to fit a Box.
using Extent = std::array<double, 4>;

std::vector<Extent> table_extents(const Settings& settings, const std::string& key) {
  const auto table = std::get<Array>(settings.value(key));
  std::vector<Extent> extents;
  for (size_t at = 0; at < table.values.size(); at += 4) {
    extents.push_back({table.values[at], table.values[at + 1], table.values[at + 2], table.values[at + 3]});
  }
  return extents;
}

std::vector<Extent> grid_extents(const Settings& settings, const std::string& key) {
  const auto grid = settings.pair(key + ".grid");
  const auto columns = static_cast<size_t>(grid[0]);
  const auto rows = static_cast<size_t>(grid[1]);
  const auto origin = settings.pair(key + ".origin");
  const auto pitch = settings.pair(key + ".pitch");
  const auto size = settings.pair(key + ".size");
  const auto valid = settings.image(key + ".valid", columns, rows);
  const auto start = [&](size_t axis, size_t index) {
    return std::floor(origin[axis] + static_cast<double>(index) * pitch[axis] + 0.5);
  };

  std::vector<Extent> extents;
  for (size_t cell = 0; cell < valid.size() && 2 * extents.size() <= kMaxSlopes; ++cell) {
    if (valid[cell] != 0) {
      extents.push_back({start(0, cell % columns), start(1, cell / columns), size[0], size[1]});
    }
  }
  return extents;
}

}  // namespace

std::vector<Box> resolve_boxes(const Settings& settings, const std::string& key, const FrameFormat& frame) {
  if (!settings.has(key)) return {};
  const auto extents =
      settings.given().contains(key) ? table_extents(settings, key) : grid_extents(settings, key);
  if (extents.empty()) settings.fail(key, "found no box in use, expected at least one");
  if (2 * extents.size() > kMaxSlopes) {
    settings.fail(
        key, fmt::format("found more than {} boxes, expected at most {} slopes", kMaxSlopes / 2, kMaxSlopes));
  }

  std::vector<Box> boxes;
  for (const auto& [x0, y0, width, height] : extents) {
    if (x0 < 0 || y0 < 0 || width < 1 || height < 1 || x0 + width > frame.width ||
        y0 + height > frame.height) {
      settings.fail(key, fmt::format("found box {} at x {}, y {} with {} x {} pixels, expected it inside the "
                                     "{} x {} frame",
                                     boxes.size(), x0, y0, width, height, frame.width, frame.height));
    }
    boxes.push_back({static_cast<uint16_t>(x0), static_cast<uint16_t>(y0), static_cast<uint16_t>(width),
                     static_cast<uint16_t>(height)});
  }
  return boxes;
}

}  // namespace aortc
