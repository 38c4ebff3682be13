#include "pipeline/sensor/geometry.hpp"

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
  const auto valid = settings.cells(key + ".valid", columns, rows);
  const auto start = [&](size_t axis, size_t index) {
    return std::floor(origin[axis] + static_cast<double>(index) * pitch[axis] + 0.5);
  };

  std::vector<Extent> extents;
  for (const size_t cell : std::span(valid).first(std::min(valid.size(), kMaxSlopes / 2 + 1)))
    extents.push_back({start(0, cell % columns), start(1, cell / columns), size[0], size[1]});
  return extents;
}

constexpr std::string_view kPupilNames = "ABCD";

// Positions are counted in rows of `pitch` pixels.
std::vector<uint32_t> valid_points(const Settings& settings, const std::string& key, uint32_t width,
                                   uint32_t height, uint32_t pitch, size_t most) {
  std::vector<uint32_t> points = settings.cells(key, width, height);
  if (!std::ranges::is_sorted(points))
    settings.fail(key,
                  "found cells numbered in another order, expected a mask, or numbers that run row by row");
  for (uint32_t& point : points) point = point / width * pitch + point % width;
  if (points.empty() || points.size() > most) {
    settings.fail(key, fmt::format("found {} in use, expected from 1 to {}", points.size(), most));
  }
  return points;
}

// The schema checks a file's range, but not that its numbers are whole.
std::vector<uint32_t> whole_numbers(const Settings& settings, const std::string& key,
                                    std::span<const float> values) {
  std::vector<uint32_t> numbers;
  for (const float value : values) {
    if (value != std::floor(value))
      settings.fail(key, fmt::format("found {}, expected whole numbers", value));
    numbers.push_back(static_cast<uint32_t>(value));
  }
  return numbers;
}

// The squares around round pupils may overlap, as long as no pixel is used twice.
void refuse_overlap(const Settings& settings, const std::string& key, const SensorParameters& sensor) {
  const uint32_t width = sensor.frame.width;
  std::vector<char> owners(sensor.frame.pixels());
  for (size_t pupil = 0; pupil < sensor.pupils.size(); ++pupil) {
    for (const uint32_t point : sensor.points) {
      const uint32_t at = corner_of(sensor.pupils[pupil], width) + point;
      if (owners[at] != 0) {
        settings.fail(key + ".origins", fmt::format("found that pupils {} and {} overlap at x {}, y {}, with "
                                                    "{}.size {}; expected each valid pixel in one pupil",
                                                    owners[at], kPupilNames[pupil], at % width, at / width,
                                                    key, sensor.pupils[pupil].width));
      }
      owners[at] = kPupilNames[pupil];
    }
  }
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

void resolve_pupils_and_points(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  const std::string pupils = key + ".pupils";
  const FrameFormat& frame = sensor.frame;
  const auto origins =
      whole_numbers(settings, pupils + ".origins",
                    settings.matrix(pupils + ".origins", kPupilNames.size(), 2, "(pupils, [x, y])").values);
  const auto size = static_cast<uint16_t>(settings.integer(pupils + ".size"));
  for (size_t at = 0; at < kPupilNames.size(); ++at) {
    const Box pupil{static_cast<uint16_t>(origins[2 * at]), static_cast<uint16_t>(origins[2 * at + 1]), size,
                    size};
    if (uint32_t{pupil.x0} + size > frame.width || uint32_t{pupil.y0} + size > frame.height) {
      settings.fail(
          pupils + ".origins",
          fmt::format("found pupil {} at x {}, y {} with {}.size {}, expected it inside the {} x {} frame",
                      kPupilNames[at], pupil.x0, pupil.y0, pupils, size, frame.width, frame.height));
    }
    sensor.pupils.push_back(pupil);
  }
  if (const Box& b = sensor.pupils[1], &c = sensor.pupils[2]; b.x0 < c.x0 && b.y0 > c.y0) {
    settings.fail(
        pupils + ".origins",
        "found B at low x and high y, and C opposite; expected the reverse, with each corner as [x, y]");
  }
  sensor.points = valid_points(settings, pupils + ".valid", size, size, frame.width, kMaxSlopes / 2);
  refuse_overlap(settings, pupils, sensor);
}

std::vector<uint32_t> resolve_points(const Settings& settings, const std::string& key,
                                     const FrameFormat& frame) {
  return valid_points(settings, key + ".valid", frame.width, frame.height, frame.width, kMaxSlopes);
}

std::vector<uint32_t> resolve_pixel_order(const Settings& settings, const std::string& key,
                                          const FrameFormat& frame) {
  const std::string table = key + ".pixel_order";
  if (!settings.has(table)) return {};
  auto order = whole_numbers(settings, table, settings.image(table, frame.width, frame.height));
  std::vector<bool> taken(order.size());
  for (size_t at = 0; at < order.size(); ++at) {
    const bool inside = order[at] < order.size();
    if (!inside || taken[order[at]]) {
      settings.fail(
          table, fmt::format("found {}{} at x {}, y {}, expected each of 0 to {} once", order[at],
                             inside ? " again" : "", at % frame.width, at / frame.width, order.size() - 1));
    }
    taken[order[at]] = true;
  }
  return order;
}

}  // namespace aortc
