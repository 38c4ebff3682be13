// Reads and writes tables of subapertures (boxes) as CSV.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/array.hpp"
#include "base/limits.hpp"

namespace aortc {

inline constexpr size_t kMaxBoxes = kMaxSlopes / 2;
inline constexpr size_t kMaxCsvBytes = 16 << 20;

struct BoxColumn {
  std::string_view name;
  double min;
  double max;

  bool accepts(double number) const;
  std::string expectation() const;
};

inline constexpr std::array<BoxColumn, 4> kBoxColumns{{
    {"x0", 0, kMaxFrameSide - 1},
    {"y0", 0, kMaxFrameSide - 1},
    {"width", 1, kMaxFrameSide},
    {"height", 1, kMaxFrameSide},
}};

// Returns shape (boxes, 4), with the columns in the order of kBoxColumns whatever their order in the file.
// Throws InputError, which names the line.
Array read_box_table(const std::filesystem::path& file);

std::string box_table_text(const Array& boxes);

}  // namespace aortc
