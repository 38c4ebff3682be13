// The marks by which a command knows its own earlier output.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "formats/fits.hpp"

namespace aortc {

// `command` reads like "process" or "calibrate dark".

// Header cards that name the program and the command.
FitsCards signature_cards(std::string_view command);
// For the start of a file in any other format, such as a picture or a page.
std::string signature_text(std::string_view command);
// Appends a comment line with a checksum, since people edit tables, and an edited one is theirs.
std::string signed_table(std::string_view command, const std::string& table);

// Whether a regular file has any of these from that command.
bool is_signed_by(std::string_view command, const std::filesystem::path& file);

}  // namespace aortc
