// Checks of what was typed after a flag. Each throws InputError, which names the flag.
#pragma once

#include <cstdint>
#include <string>

namespace aortc {

void check_range(const char* flag, double value, double least, double most);
void check_count(const char* flag, int64_t value, int64_t least, int64_t most);
// Parses a whole number from 1 to `most`.
int64_t parse_count(const char* flag, const std::string& text, int64_t most);

}  // namespace aortc
