// Compares words, to say what a mistyped one was meant to be.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace aortc {

// Counts insertions, deletions, replacements and swaps of neighbours, with case ignored.
size_t edit_distance(std::string_view first, std::string_view second);

// The candidate that `word` is a slip or an abbreviation of. A word that resembles none gives nothing.
std::optional<std::string> probably_meant(std::string_view word, std::span<const std::string> candidates);

}  // namespace aortc
