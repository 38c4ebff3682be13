// What the readers of files and keys share.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace aortc {

// Throws InputError for a missing or unreadable file, a directory, a pipe or a device. Never blocks.
void require_regular_file(const std::filesystem::path& file);

// The text of a UTF-8 file, without its byte order mark and with every line ended by '\n' alone.
std::string read_text_file(const std::filesystem::path& file, size_t max_bytes);

// Throws InputError if the file exists already.
void write_new_text_file(const std::filesystem::path& file, std::string_view text);

// Whole or not at all.
void replace_text_file(const std::filesystem::path& file, std::string_view text);
// For a long job to ask before it starts. `flag` named the file.
void require_writable_place(std::string_view flag, const std::filesystem::path& file);

// A decimal number, in any locale: "010" is ten. NaN and the infinities count, in YAML's spelling too.
std::optional<double> parse_number(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t");
std::string lower_case(std::string_view text);

}  // namespace aortc
