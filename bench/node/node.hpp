// Reads /proc and /sys, or a copy of them below another root. Whatever cannot be read counts as empty.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace aortc {

using Cores = std::set<int>;

// The kernel's list format, "0-3,8". Anything else in the list, such as "(null)", is left out.
Cores parse_cores(std::string_view text);
std::string format_cores(const Cores& cores);
// "core 3" or "cores 0-3,8".
std::string name_cores(const Cores& cores);
Cores without(Cores cores, const Cores& unwanted);

// Paths are relative to the root: "proc/self/limits".
class Node {
 public:
  explicit Node(std::filesystem::path root) : root_(std::move(root)) {}

  // Returns the file's contents without the white space around them.
  std::string text(const std::filesystem::path& path) const;
  // The first word after `label` and any colon, on the first line that starts with it.
  std::string word(const std::filesystem::path& path, std::string_view label = "") const;
  std::optional<double> number(const std::filesystem::path& path, std::string_view label = "") const;
  Cores cores(const std::filesystem::path& path) const { return parse_cores(text(path)); }
  std::string link(const std::filesystem::path& path) const;
  // The entries that are called `prefix` and a number, sorted.
  std::vector<std::filesystem::path> numbered(const std::filesystem::path& folder,
                                              std::string_view prefix = "") const;

 private:
  std::filesystem::path root_;
};

}  // namespace aortc
