// A frame grabber and a mirror driver with no transport: the loop thread plays both.
#include <algorithm>

#include "tools/bench/rig.hpp"

namespace aortc::bench {
namespace {

// What passes from the source and the sink to the check that follows them.
struct Passage {
  int64_t seen_ns = 0;
  std::vector<float> command;
};

class Grabber final : public Source {
 public:
  Grabber(const RigParts& parts, size_t sensor, Passage& passage)
      : parts_(parts), sensor_(sensor), passage_(passage) {}

  void prepare(std::span<std::byte> frame_buffer) noexcept override {
    if (frame_buffer.empty() || in_place_.data() == frame_buffer.data()) return;
    const auto pixels = next_pixels();
    copy_values(pixels, frame_buffer.data());
    in_place_ = frame_buffer.first(pixels.size());
  }

  // A frame that fell due before it could be prepared comes from ordinary memory.
  bool receive(Delivery& delivery) noexcept override {
    const int64_t now_ns = steady_ns();
    if (exhausted() || now_ns < parts_.schedule.due_ns(frame_, slice_)) return false;
    const MessageHeader header = parts_.schedule.header_of(parts_.workload.shape, frame_, slice_);
    delivery = {.header = header,
                .values = rows_of(in_place_.empty() ? next_pixels() : in_place_, header),
                .seen_ns = now_ns};
    if (slice_ = (slice_ + 1) % parts_.schedule.slices(); slice_ > 0) return true;
    passage_.seen_ns = now_ns;
    in_place_ = {};
    ++frame_;
    return true;
  }

  bool exhausted() const noexcept override { return frame_ == parts_.schedule.frames(); }

 private:
  std::span<const std::byte> next_pixels() const noexcept {
    return std::as_bytes(parts_.workload.pixels_of(sensor_, frame_));
  }

  const RigParts parts_;
  const size_t sensor_;
  Passage& passage_;
  uint64_t frame_ = 0;  // these two come next
  uint32_t slice_ = 0;
  std::span<const std::byte> in_place_;
};

class CopyingSink final : public LocalSink {
 public:
  explicit CopyingSink(Passage& passage) : passage_(passage) {}
  bool send(const MessageHeader& /*header*/, std::span<const std::byte> values) noexcept override {
    copy_values(values, std::as_writable_bytes(std::span(passage_.command)).data());
    return true;
  }

 private:
  Passage& passage_;
};

class MemoryRig final : public Rig, FrameObserver {
 public:
  explicit MemoryRig(const RigParts& parts)
      : parts_(parts), passage_{.command = std::vector<float>(parts.workload.shape.actuators)} {}

  LoopPorts ports() override {
    LoopPorts ports{.observer = this};
    for (size_t sensor = 0; sensor < parts_.workload.shape.sensors; ++sensor) {
      ports.sources.push_back(std::make_unique<Grabber>(parts_, sensor, passage_));
    }
    ports.sinks.push_back(std::make_unique<CopyingSink>(passage_));
    return ports;
  }

  // The sink reads no clock of its own: a command arrived its latency after its frame was seen.
  void conclude(std::span<const int64_t> latencies_ns) override {
    const auto entries = parts_.ledger.entries();
    for (size_t at = 0; at < entries.size(); ++at) entries[at].arrived_ns += latencies_ns[at];
  }

 private:
  void observe(const MessageHeader& header, std::span<const float> /*slopes*/) noexcept override {
    parts_.ledger.enter(header, passage_.command, passage_.seen_ns);
  }

  const RigParts parts_;
  Passage passage_;
};

}  // namespace

std::unique_ptr<Rig> make_memory_rig(const RigParts& parts) { return std::make_unique<MemoryRig>(parts); }

}  // namespace aortc::bench
