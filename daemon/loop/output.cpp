#include "daemon/loop/output.hpp"

namespace aortc {

Output::Output(Sinks mirrors, Sinks offloads, const Parameters& parameters, LoopReport& report)
    : mirrors_(std::move(mirrors)), offloads_(std::move(offloads)), report_(report) {
  for (const auto& mirror : parameters.mirrors) encoded_.emplace_back(mirror.wire.bytes());
  for (size_t at = 0; at < offloads_.size(); ++at) absent_offloads_[at] = offloads_[at] != nullptr;
  publish_peers();
}

void Output::publish_peers() noexcept {
  report_.attached_mirrors.store(static_cast<uint16_t>(attached_.to_ulong()), std::memory_order_relaxed);
  report_.absent_offloads.store(static_cast<uint16_t>(absent_offloads_.to_ulong()),
                                std::memory_order_relaxed);
}

std::vector<int> Output::wake_fds() const {
  std::vector<int> descriptors;
  for (const auto& sink : mirrors_) descriptors.push_back(sink->wake_fd());
  for (const auto& sink : offloads_) descriptors.push_back(sink ? sink->wake_fd() : -1);
  return descriptors;
}

MirrorSet Output::send(MessageHeader& header, const Parameters& parameters, const Corrector& corrector,
                       const Posture& posture) noexcept {
  report_.sequence.add();
  header.generation = report_.generation.get();
  header.sequence = report_.sequence.get();
  header.run = report_.run;
  MirrorSet taken;
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    if (!attached_[at]) continue;
    const WireFormat& wire = parameters.mirrors[at].wire;
    header.state = posture.state_of(at);
    header.dtype = wire.dtype;
    header.width = wire.width;
    header.height = header.rows = wire.height;
    taken[at] = mirrors_[at]->send(header, wire.encode(corrector.command(at), encoded_[at]));
    if (!taken[at]) report_.commands_dropped.add();
  }
  header.state = posture.state;
  return taken;
}

bool Output::send_offload(size_t offload, MessageHeader header, std::span<const float> values) noexcept {
  if (absent_offloads_[offload]) return false;
  header.dtype = DataType::float32;
  header.width = static_cast<uint32_t>(values.size());
  header.height = header.rows = 1;
  const bool taken = offloads_[offload]->send(header, std::as_bytes(values));
  if (!taken) report_.commands_dropped.add();
  return taken;
}

Output::Change Output::poll_peers() noexcept {
  for (size_t at = 0; at < mirrors_.size(); ++at) {
    const PeerChange change = mirrors_[at]->poll_peer();
    if (change != PeerChange::attached && change != PeerChange::detached) continue;
    attached_[at] = change == PeerChange::attached;
    publish_peers();
    return {change, true, at};
  }
  for (size_t at = 0; at < offloads_.size(); ++at) {
    const PeerChange change = offloads_[at] ? offloads_[at]->poll_peer() : PeerChange::none;
    if (change != PeerChange::attached && change != PeerChange::detached) continue;
    absent_offloads_[at] = change == PeerChange::detached;
    publish_peers();
    return {change, false, at};
  }
  return {};
}

}  // namespace aortc
