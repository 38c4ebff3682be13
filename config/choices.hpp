// Lists what a key of Kind::choice may be set to, and refuses the keys that belong to a choice that was not
// made.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace aortc {

// `key` must be in the table of keys.
std::vector<std::string_view> choices_of(std::string_view key);

// Joins words for a message: "cpu, graph or resident". There must be at least one.
std::string alternatives_text(std::span<const std::string_view> words);

// Whether the row names this choice as one of its owners.
bool belongs_to(const KeySpec& spec, std::string_view choice);

// Returns the value of a key such as "controller.type". Throws InputError if a key beside it was given that
// belongs only to other values.
std::string checked_choice(const Settings& settings, std::string_view key);

}  // namespace aortc
