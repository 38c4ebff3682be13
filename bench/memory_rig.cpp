// The rig for the `memory` transport: the workload's frames are already in memory, as from a frame grabber.
#include "bench/rig.hpp"

namespace aortc::bench {
namespace {

class MemoryRig final : public Rig, FrameObserver {
 public:
  MemoryRig(const RigParts& parts, bool wakes)
      : parts_(parts), wakes_(wakes), command_(parts.workload.shape.actuators) {}

  LoopPorts ports() override {
    LoopPorts ports{.observer = this};
    for (size_t sensor = 0; sensor < parts_.workload.shape.sensors; ++sensor) {
      ports.sources.push_back(
          std::make_unique<Grabber>(parts_.schedule, reel_of(parts_.workload, sensor), seen_ns_, wakes_));
    }
    ports.sinks.push_back(std::make_unique<CopyingSink>(std::as_writable_bytes(std::span(command_))));
    return ports;
  }

  // The sink reads no clock, so a command's arrival time is the time its frame was seen plus its latency.
  void conclude(std::span<const int64_t> latencies_ns) override {
    const auto entries = parts_.checker.entries();
    for (size_t at = 0; at < entries.size(); ++at) entries[at].arrived_ns += latencies_ns[at];
  }

 private:
  void observe(const MessageHeader& header, std::span<const float> /*slopes*/) noexcept override {
    parts_.checker.enter(header, command_, seen_ns_);
  }

  const RigParts parts_;
  const bool wakes_;
  std::vector<float> command_;
  int64_t seen_ns_ = 0;
};

}  // namespace

FrameSequence reel_of(const Workload& workload, size_t sensor) {
  FrameSequence reel{workload.shape.frame_header()};
  for (size_t input = 0; input < kInputs; ++input)
    reel.frames.push_back(std::as_bytes(workload.pixels_of(sensor, input)));
  return reel;
}

std::unique_ptr<Rig> make_memory_rig(const RigParts& parts, bool wakes) {
  return std::make_unique<MemoryRig>(parts, wakes);
}

}  // namespace aortc::bench
