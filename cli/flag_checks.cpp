#include "cli/flag_checks.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {

void check_range(const char* flag, double value, double least, double most) {
  if (value >= least && value <= most) return;
  throw InputError(flag, "", fmt::format("found {}, expected a number from {} to {}", value, least, most));
}

void check_count(const char* flag, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return;
  throw InputError(flag, "", fmt::format("found {}, expected {} to {}", value, least, most));
}

int64_t parse_count(const char* flag, const std::string& text, int64_t most) {
  const double count = parse_number(text).value_or(0);
  if (count >= 1 && count <= static_cast<double>(most) && count == std::floor(count))
    return static_cast<int64_t>(count);
  throw InputError(flag, "",
                   fmt::format("found {}, expected a whole number from 1 to {}", excerpt(text), most));
}

}  // namespace aortc
