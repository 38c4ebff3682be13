#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/settings.hpp"

namespace aortc {

enum class Files {
  read,
  skip,  // keys that name FITS or CSV files are left out
};

// Reads a configuration and the files it names, then applies each "KEY=VALUE" in `overrides`. A file
// named only by a value that an override replaces is not read. "KEY=null" drops a key or a section.
Settings load_settings(const std::filesystem::path& file, std::span<const std::string> overrides = {},
                       Files files = Files::read);

// Arrays by the files that they came from.
using ArrayCache = std::map<std::filesystem::path, Value>;
// The same, but a file that is in the cache is not read again. The cache is left with this call's files.
Settings load_settings(const std::filesystem::path& file, std::span<const std::string> overrides,
                       ArrayCache& cache);

// One top-level section alone, so that a slip elsewhere in the file cannot keep an operator from the loop.
Settings load_section(const std::filesystem::path& file, std::span<const std::string> overrides,
                      std::string_view section);

// The keys and values that "KEY=VALUE" stands for, with files read and paths taken from the working
// directory. VALUE is YAML, so a mapping gives several keys. Needs no configuration.
std::vector<std::pair<std::string, Value>> parse_assignment(std::string_view assignment,
                                                            std::string_view origin);

// Writes DIRECTORY/config.yaml with its arrays beside it, so that load_settings gives the same values.
// Refuses to replace any file. Returns the path of the YAML file.
std::filesystem::path save_settings(const Settings& settings, const std::filesystem::path& directory);

// The parts of that, for arrays that several configurations share. `label` goes into an array's file name.
std::string array_file_name(const std::string& key, std::string_view label = {});
void save_array(const std::string& key, const Array& array, const std::filesystem::path& file);
std::string settings_text(const Settings& settings, const std::map<std::string, std::string>& labels = {});

}  // namespace aortc
