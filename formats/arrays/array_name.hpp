// The name by which a user gives an array: FILE, or FILE[NAME] or FILE[N] for one of several in it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace aortc {

struct ArrayName {
  // A file that has the literal name, brackets included, comes first.
  explicit ArrayName(const std::filesystem::path& name);

  std::filesystem::path file;
  std::optional<std::string> part;  // what was between the brackets
};

// Replaces a leading "~/" by the home folder, as the shell does not within a file or after "KEY=".
std::filesystem::path with_home_folder(const std::filesystem::path& path);

}  // namespace aortc
