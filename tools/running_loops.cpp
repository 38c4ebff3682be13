#include "tools/running_loops.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>

#include "config/text.hpp"

namespace aortc {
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

}  // namespace

void Courtesy::check() {
  const auto loops = warned_ ? std::vector<std::string>() : running_loops();
  if (loops.empty()) return;
  const std::string found = fmt::format("found a running loop (process {}), whose GPU and cores {} takes",
                                        fmt::join(loops, ", "), work_);
  if (!force_) throw std::runtime_error(found + "; stop it, or give --force");
  spdlog::warn("{}: it may miss frames, and the figures may mislead", found);
  warned_ = true;
}

}  // namespace aortc
