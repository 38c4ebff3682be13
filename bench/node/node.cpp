#include "bench/node/node.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/text.hpp"

namespace aortc {

Cores parse_cores(std::string_view text) {
  constexpr double kMostCores = 8192;  // the kernel's own limit
  Cores cores;
  for (const std::string_view range : split(text, ',')) {
    const size_t dash = range.find('-');
    const auto first = parse_number(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_number(range.substr(dash + 1));
    if (!first || !last || !(*first <= *last && *last < kMostCores)) continue;
    for (int core = static_cast<int>(*first); core <= *last; ++core) cores.insert(core);
  }
  return cores;
}

std::string format_cores(const Cores& cores) {
  std::string text;
  for (const int core : cores) {
    if (!cores.contains(core - 1)) {
      text += fmt::format("{}{}", text.empty() ? "" : ",", core);
    } else if (!cores.contains(core + 1)) {
      text += fmt::format("-{}", core);
    }
  }
  return text;
}

std::string name_cores(const Cores& cores) {
  return (cores.size() == 1 ? "core " : "cores ") + format_cores(cores);
}

Cores without(Cores cores, const Cores& unwanted) {
  for (const int core : unwanted) cores.erase(core);
  return cores;
}

std::string Node::text(const std::filesystem::path& path) const {
  std::ostringstream contents;
  contents << std::ifstream(root_ / path).rdbuf();
  return std::string(trimmed(contents.str(), " \t\n"));
}

std::string Node::word(const std::filesystem::path& path, std::string_view label) const {
  const std::string contents = text(path);
  for (const std::string_view line : split(contents, '\n')) {
    if (!line.starts_with(label)) continue;
    const std::string_view rest = trimmed(line.substr(label.size()), ": \t");
    return std::string(rest.substr(0, rest.find_first_of(" \t")));
  }
  return "";
}

std::optional<double> Node::number(const std::filesystem::path& path, std::string_view label) const {
  return parse_number(word(path, label));
}

std::string Node::link(const std::filesystem::path& path) const {
  std::error_code ignored;
  return std::filesystem::read_symlink(root_ / path, ignored).string();
}

std::vector<std::filesystem::path> Node::numbered(const std::filesystem::path& folder,
                                                  std::string_view prefix) const {
  std::vector<std::filesystem::path> paths;
  std::error_code error;  // a process may end while its folder is being listed
  for (std::filesystem::directory_iterator entry(root_ / folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() > prefix.size() && name.starts_with(prefix) &&
        name.find_first_not_of("0123456789", prefix.size()) == std::string::npos) {
      paths.push_back(folder / name);
    }
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace aortc
