// Parses numbers in rows of text, as in CSV files and the output of numpy.savetxt: see docs/configuration.md.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/arrays/shapes.hpp"

namespace aortc {

struct TextTable {
  ArrayShape shape;
  size_t last_title_line = 0;  // counted from 1; 0 if no line was skipped as a title
};

// Hands each number to `take`. Returns nothing if there is no row of numbers. It stores
// none itself, so that the shape can be checked first. Lines end in '\n' alone. Throws InputError, which
// names the line of `file`.
std::optional<TextTable> parse_text_table(std::string_view text, const std::string& file,
                                          const std::function<void(double)>& take);

}  // namespace aortc
