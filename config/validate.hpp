// Checks one value against its row of the schema.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "config/settings.hpp"

namespace aortc {

inline constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

inline bool wants_whole(const KeySpec& spec) {
  return spec.whole || spec.kind == Kind::integer || spec.kind == Kind::integers;
}

// The key that is being set, with its schema row and the origin of the value, for messages.
struct Target {
  const KeySpec& spec;
  std::string_view key;
  std::string_view origin;

  // Throws InputError: "found FOUND, expected" and what the key takes.
  [[noreturn]] void refuse(std::string_view found) const;
};

// The value in the form that its Kind holds, with paths taken from `directory`. Throws InputError.
Value validated(const Target& target, Value value, const std::filesystem::path& directory = ".");

// Throws InputError unless these values of the array are within the key's range.
void check_range(const Target& target, const Array& array, size_t first, size_t count);

// Rounds as the key asks, having refused any number outside its range, unless the key has unused cells.
Array rounded_array(const Target& target, std::vector<size_t> shape, std::span<const double> numbers);

// "shape (3, 4)", with the file if there is one.
std::string describe(const Array& array);

}  // namespace aortc
