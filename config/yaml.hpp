// Loads Settings from a YAML file and KEY=VALUE overrides, and saves them as YAML with their arrays.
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
  read,     // each gives its first array, which suits only files that aortc saved; see load_configuration
  pending,  // array files wait until their shapes are known: see Settings::set_file
  skip,     // keys that name files are left out
};

// Reads a configuration and the files it names, then applies each "KEY=VALUE" in `overrides`. A file
// named only by a value that an override replaces is not read. "KEY=null" drops a key or a section.
Settings load_settings(const std::filesystem::path& file, std::span<const std::string> overrides = {},
                       Files files = Files::read);

// Arrays that were already read, keyed by their files.
using ArrayCache = std::map<std::filesystem::path, Value>;
// Like load_settings() above, but does not read a cached file again. Afterwards the cache holds only the
// files of this call.
Settings load_settings(const std::filesystem::path& file, std::span<const std::string> overrides,
                       ArrayCache& cache);

// Applies each "KEY=VALUE" as an override would be, and leaves the array files that they name pending.
void apply_assignments(Settings& settings, std::span<const std::string> assignments, std::string_view origin);
// Those files, by their keys.
std::map<std::string, std::filesystem::path> assigned_array_files(std::span<const std::string> assignments,
                                                                  std::string_view origin);

// Loads only one top-level section, so that a mistake elsewhere in the file cannot stop an operator from
// reaching the loop.
Settings load_section(const std::filesystem::path& file, std::span<const std::string> overrides,
                      std::string_view section);

// The keys and values that "KEY=VALUE" stands for, with files read and paths taken from the working
// directory. VALUE is YAML, so a mapping gives several keys. Needs no configuration. The files of the
// keys in `already_read` are not opened.
std::vector<std::pair<std::string, Value>> parse_assignment(
    std::string_view assignment, std::string_view origin,
    const std::map<std::string, Value>& already_read = {});

struct AssignedKey {
  std::string key;
  bool dropped = false;
};
// The keys that the override "KEY=VALUE" sets or drops. Reads no file.
std::vector<AssignedKey> assigned_keys(std::string_view assignment);

struct NamedFile {
  std::string key, name;
};
// Every file that the configuration or an override names, even where a later override replaces it. Reads none
// of them.
std::vector<NamedFile> named_files(const std::filesystem::path& file, std::span<const std::string> overrides);

// Writes DIRECTORY/config.yaml with its arrays and its tuning beside it, so that load_settings gives the same
// values. Those files are named after the loop and their contents, so that several saves can share a folder.
// Refuses to replace any file. Returns the path of the YAML file.
std::filesystem::path save_settings(const Settings& settings, const std::filesystem::path& directory);

// The steps of save_settings(), for callers whose configurations share arrays. `label` goes into an array's
// file name.
std::string array_file_name(const std::string& key, std::string_view label = {});
void save_array(const std::string& key, const Array& array, const std::filesystem::path& file);
std::string settings_text(const Settings& settings, const std::map<std::string, std::string>& labels = {});

}  // namespace aortc
