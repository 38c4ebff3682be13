#include "daemon/loop/output.hpp"

#include <algorithm>

namespace aortc {

Output::Output(std::vector<std::unique_ptr<Sink>> sinks, const std::vector<MirrorParameters>& mirrors,
               LoopReport& report)
    : sinks_(std::move(sinks)), report_(report) {
  for (const auto& mirror : mirrors) mirrors_.push_back({mirror.first, mirror.actuators, false});
}

bool Output::all_attached() const noexcept { return std::ranges::all_of(mirrors_, &Mirror::attached); }

bool Output::send(MessageHeader& header, std::span<const float> command) noexcept {
  report_.sequence.add();
  header.height = header.rows = 1;
  header.generation = report_.generation.get();
  header.sequence = report_.sequence.get();
  header.run = report_.run;
  bool all_taken = true;
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    const Mirror& mirror = mirrors_[at];
    header.width = static_cast<uint32_t>(mirror.actuators);
    const bool taken =
        mirror.attached && sinks_[at]->send(header, command.subspan(mirror.first, mirror.actuators));
    if (mirror.attached && !taken) report_.commands_dropped.add();
    all_taken = all_taken && taken;
  }
  return all_taken;
}

PeerChange Output::poll_peers() noexcept {
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    const PeerChange change = sinks_[at]->poll_peer();
    if (change == PeerChange::none) continue;
    mirrors_[at].attached = change == PeerChange::attached;
    return change;
  }
  return PeerChange::none;
}

}  // namespace aortc
