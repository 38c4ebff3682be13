// Works out how a half-typed command line can go on. The shells' scripts ask the program at each press of
// Tab, so they hold no list that could go stale.
#pragma once

#include "cli/command_spec.hpp"

namespace aortc {

// `aortc --complete WORD...` prints completions() of the words.
inline constexpr std::string_view kCompleteFlag = "--complete";

// `words` follow the program's name, and end with the one under the cursor, which may be empty. The first
// line says which paths the shell should add: "files", "folders" or "none". Each further line is a candidate,
// a tab and a description. A candidate replaces what follows the word's last '='. One that ends in '.' or '='
// is unfinished. No daemon is asked.
std::string completions(const CommandSpec& program, std::span<const std::string> words);

}  // namespace aortc
