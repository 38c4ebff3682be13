#include "tools/tune/running_loops.hpp"

#include <filesystem>
#include <fstream>

#include "config/text.hpp"

namespace aortc::tune {
namespace {

// Processes end while they are looked at, so no failure is an error.
std::vector<std::filesystem::path> numbered_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (parse_number(entry->path().filename().string())) entries.push_back(entry->path());
  }
  return entries;
}

}  // namespace

std::vector<std::string> running_loops() {
  std::vector<std::string> ids;
  for (const auto& process : numbered_in("/proc")) {
    for (const auto& thread : numbered_in(process / "task")) {
      std::string name;
      std::ifstream(thread / "comm") >> name;
      if (name == "aortc-loop") ids.push_back(process.filename());
    }
  }
  return ids;
}

}  // namespace aortc::tune
