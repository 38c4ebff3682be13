// Quotes a user's text, so that it stays text in a shell command or a YAML file.
#pragma once

#include <string>
#include <string_view>

namespace aortc {

// One word of a command that is printed for the user to give. It has quotes only if it needs them.
std::string shell_word(std::string_view text);

// The text may hold no control characters.
std::string yaml_string(std::string_view text);

}  // namespace aortc
