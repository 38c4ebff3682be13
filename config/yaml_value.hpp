// Converts one YAML node into the validated value of one key, reading any file that it names.
#pragma once

#include <filesystem>

#include "config/validate.hpp"
#include "config/yaml_tree.hpp"

namespace aortc {

// Whether value_from_yaml would read a file.
bool names_a_file(const KeySpec& spec, const YamlNode& node);
// That file's name, as for ArrayName. Throws InputError.
std::filesystem::path named_file(const Target& target, const YamlNode& node,
                                 const std::filesystem::path& directory);

// Validated, with paths taken from `directory` (empty for the working one). Throws InputError.
Value value_from_yaml(const Target& target, const YamlNode& node, const std::filesystem::path& directory);

}  // namespace aortc
