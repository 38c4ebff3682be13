// Dotted keys: how they nest, and what to say about one that does not exist.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace aortc {

// Whether `key` lies inside `section`, at any depth.
bool is_below(std::string_view key, std::string_view section);

// "gpu" for "gpu.device"; empty for a key at the top.
std::string_view parent_of(std::string_view key);

// Fills the entry's name into a schema path. A '*' at its end becomes CHANNEL or KEY.
std::string key_for_entry(std::string_view path, std::string_view name);

// The candidate that takes the fewest edits to become `word`. There must be at least one.
std::string nearest(std::string_view word, std::span<const std::string> candidates);

// What a section holds, for a message: "device, launch, timeout_s".
std::string keys_in(std::string_view section);

// Why `key` cannot hold a value: it is a section, or unknown, with the nearest valid key suggested.
std::string why_not_a_key(std::string_view key);

}  // namespace aortc
