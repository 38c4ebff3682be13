// Runs any configuration through the production loop on made-up hard inputs, without opening the
// configuration's endpoints or state files.
#pragma once

#include <list>

#include "base/scratch_folder.hpp"
#include "bench/hard_inputs.hpp"
#include "bench/interrupts.hpp"
#include "bench/rank_cameras.hpp"
#include "cli/progress.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "transport/socket/telemetry_socket.hpp"

namespace aortc::bench {

// The results for one kind of input, without the warm-up.
struct InputTrace {
  Input input;
  std::vector<int64_t> latencies_ns, delays_ns;  // of each command; a delay counts from the frame's due time
  uint64_t skipped = 0;
  // The slopes and the first mirror's command (as sent) for this input's first frame. The two counts are of
  // later frames whose slopes or command differed from these in any bit.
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

// The loop stays closed throughout, even on dark or saturated frames.
class DryLoop : FrameObserver {
 public:
  // `may_sleep` is for a loop that does not spin; without it the loop polls.
  DryLoop(Settings settings, EngineChoice engine, uint64_t frames, bool may_sleep,
          ranks::Group* ranks = nullptr);

  std::string telemetry_endpoint() const { return settings_.text("telemetry.zmq"); }
  // Launches the engine. Construct everything else that uses the GPU before calling this.
  void launch() { driver_->start(); }
  // Starts the frames. No further subscriber can connect to the telemetry after this.
  void start();
  // Waits for the last frame. Throws if the engine fails.
  DryRun finish(Progress* progress = nullptr);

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

  // Only the loop thread may touch these until it ends.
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
  std::optional<RemoteGrabbers> remote_;
  std::optional<LoopDriver> driver_;
};

}  // namespace aortc::bench
