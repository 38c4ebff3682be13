// Any configuration in the production loop, on hard inputs, and with none of its own endpoints or files.
#pragma once

#include <list>

#include "base/scratch_folder.hpp"
#include "bench/hard_inputs.hpp"
#include "bench/interrupts.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "transport/socket/telemetry_socket.hpp"

namespace aortc::bench {

// What came of one kind of input, after the warm-up.
struct InputTrace {
  Input input;
  std::vector<int64_t> latencies_ns, delays_ns;  // of each command; a delay counts from the frame's due time
  uint64_t skipped = 0;
  // Those of its first frame, the first mirror's command as it was sent, and how many frames had other bits.
  std::vector<float> slopes;
  std::vector<std::byte> command;
  uint64_t other_slopes = 0, other_commands = 0;
};

struct DryRun {
  std::vector<InputTrace> inputs;
  int64_t deadline_ns = 0;
  std::array<Histogram, kStageNames.size()> stages;  // if telemetry.stages is set
  std::string engine_description;
  std::vector<std::string> refusals;  // of real-time settings
  std::optional<size_t> gpu_neighbours;
};

// It is closed throughout, and neither darkness nor saturation stops it.
class DryLoop : FrameObserver {
 public:
  // `may_sleep` is for a loop that does not spin; without it the loop polls.
  DryLoop(Settings settings, EngineChoice engine, uint64_t frames, bool may_sleep);

  std::string telemetry_endpoint() const { return settings_.text("telemetry.zmq"); }
  // Launches the engine. All else that uses the GPU must have been made.
  void launch() { driver_->start(); }
  // The frames begin, and the telemetry's endpoint takes no further peer.
  void start();
  // Waits for the last frame. Throws if the engine fails.
  DryRun finish();

 private:
  struct Answer {
    uint64_t frame;
    int64_t seen_ns;
  };

  LoopPorts ports(const Parameters& parameters, bool may_sleep);
  void observe(const MessageHeader& header, std::span<const float> slopes) noexcept override;
  void sort_answers();

  std::optional<DeferredInterrupts> set_up_{std::in_place};
  const ScratchFolder sockets_, state_{"/dev/shm"};
  const Settings settings_;
  const std::shared_ptr<const Parameters> parameters_;
  const HardInputs inputs_;
  const uint64_t warm_up_frames_;
  Schedule schedule_;

  // The loop thread's, until it ends.
  DryRun run_;
  std::vector<bool> answered_;  // for each kind
  std::vector<std::vector<std::byte>> commands_;
  int64_t seen_ns_ = 0;
  std::vector<Answer> answers_;
  size_t answer_count_ = 0;
  std::vector<int64_t> latencies_ns_;

  zmq::context_t context_;
  TelemetrySocket telemetry_;
  std::list<Journal> journals_;
  std::optional<LoopDriver> driver_;
};

}  // namespace aortc::bench
