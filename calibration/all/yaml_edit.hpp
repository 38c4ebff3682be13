// Changes one key in the text of a configuration, and keeps the comments and the layout of the others.
#pragma once

#include <optional>
#include <string>

#include "config/settings.hpp"

namespace aortc::calibration {

// The YAML for any value but an array.
std::string yaml_text_of(const Value& value);

// Gives the dotted key this YAML as its value, or drops it if there is none. Throws InputError for a layout
// that it cannot follow. An alias may spread a change, so the caller must check what the result loads as.
std::string with_key_edited(const std::string& text, const std::string& key,
                            const std::optional<std::string>& value);

}  // namespace aortc::calibration
