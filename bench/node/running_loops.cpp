#include "bench/node/running_loops.hpp"

#include <spdlog/spdlog.h>

namespace aortc {

std::vector<std::string> running_loops(const Node& node) {
  std::vector<std::string> ids;
  for (const auto& process : node.numbered("proc")) {
    for (const auto& thread : node.numbered(process / "task")) {
      if (node.text(thread / "comm") == "aortc-loop") ids.push_back(process.filename());
    }
  }
  return ids;
}

void RunningLoopGuard::check() {
  const auto loops = warned_ ? std::vector<std::string>() : running_loops(Node("/"));
  if (loops.empty()) return;
  const std::string found = fmt::format("found a running loop (process {}), whose GPU and cores {} takes",
                                        fmt::join(loops, ", "), work_);
  if (!force_) throw std::runtime_error(found + "; stop it, or give --force");
  spdlog::warn("{}: it may miss frames, and the figures may mislead", found);
  warned_ = true;
}

}  // namespace aortc
