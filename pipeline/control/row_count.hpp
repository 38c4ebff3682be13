// Finds the number of rows of a matrix key of which only the number of columns is known.
#pragma once

#include <spdlog/fmt/fmt.h>

#include "config/settings.hpp"

namespace aortc {

// The names are those of the two axes, for the message. Throws InputError.
inline size_t row_count(const Settings& settings, std::string_view key, size_t columns, size_t most_rows,
                        std::string_view row_name, std::string_view column_name) {
  const WantedShape wanted{
      [&](const ArrayShape& shape) { return stack_length(shape, {columns}).value_or(SIZE_MAX) <= most_rows; },
      fmt::format("shape ({0}, {1}) as ({0}, {2}), with at most {3} {0}", row_name, columns, column_name,
                  most_rows),
      columns * most_rows};
  return stack_length(settings.array(key, wanted).shape, {columns}).value_or(1);
}

}  // namespace aortc
