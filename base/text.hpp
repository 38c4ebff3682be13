// Reads and writes small text files, and parses and splits strings.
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

// Replaces the file atomically, by renaming a temporary one.
void replace_text_file(const std::filesystem::path& file, std::string_view text);

// A decimal number, in any locale: "010" is ten. NaN and the infinities count, in YAML's spelling too.
std::optional<double> parse_number(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trimmed(std::string_view text, std::string_view unwanted = " \t");
std::string lower_case(std::string_view text);

}  // namespace aortc
