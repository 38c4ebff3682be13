// Converts one YAML node into the validated value of one key, reading any file that it names.
#pragma once

#include <filesystem>

#include "config/validate.hpp"
#include "config/yaml_tree.hpp"

namespace aortc {

// Whether value_from_yaml would read a FITS or CSV file.
bool names_a_file(const KeySpec& spec, const YamlNode& node);

// Validated, with paths taken from `directory` (empty for the working one). Throws InputError.
Value value_from_yaml(const Target& target, const YamlNode& node, const std::filesystem::path& directory);

}  // namespace aortc
