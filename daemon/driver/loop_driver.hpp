// Owns a loop's engine, thread and telemetry, and is the other threads' interface to it. The service,
// `process` and `bench` all run the loop through this.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "daemon/engines/engine_choice.hpp"
#include "daemon/host/gpu_watch.hpp"
#include "daemon/loop/loop.hpp"
#include "daemon/recorder/recorder.hpp"
#include "ranks/exchange/rank_engine.hpp"
#include "telemetry/publisher.hpp"
#include "transport/common/source_control.hpp"

namespace aortc {

class LoopDriver {
 public:
  // `parameters` and `choice` come from `settings`. Without an outlet nothing is published. The loop starts
  // at once, unless it shares its process.
  LoopDriver(const Settings& settings, std::shared_ptr<const Parameters> parameters, EngineChoice choice,
             LoopPorts ports, Outlet* outlet = nullptr, bool supervised = true);
  // Asks the loop to exit, and waits for it.
  ~LoopDriver();
  LoopDriver(const LoopDriver&) = delete;
  LoopDriver& operator=(const LoopDriver&) = delete;

  // Starts a loop that shares its process, once all the loops are constructed. If this or the constructor
  // throws, a loop that had begun has ramped its mirrors and ended.
  void start();

  const LoopReport& report() const noexcept { return report_; }
  Publisher& publisher() noexcept { return publisher_; }
  // Null if the recorder is disabled.
  const std::shared_ptr<Recorder>& recorder() const noexcept { return recorder_; }

  std::span<SourceControl* const> source_controls() const noexcept { return source_controls_; }

  // Only one thread at a time may give orders. Returns once the loop has obeyed, without waiting for a ramp.
  Refusal order(const MirrorOrder& order);
  // Only one thread at a time may make changes, even while another gives an order. Returns once the loop runs
  // on the new parameters, and leaves it on the old ones if it refuses or throws. A new shape gets a new
  // engine.
  Refusal change(const Settings& settings, std::shared_ptr<const Parameters> parameters);

  // These say what the loop runs on. Only the thread that calls change() may use them.
  const Parameters& parameters() const noexcept { return *parameters_; }
  const std::string& engine_description() const noexcept { return engine_description_; }
  // The mirror and the limit for which change() last returned limits_exclude_command.
  Exclusion excluded() const noexcept { return inbox_.excluded; }

  void request_exit() noexcept;
  bool finished() const noexcept { return finished_; }
  void wait();

  // Faults the loop if the engine reports a failure. Call it periodically.
  void check_engine();
  // Why the engine was lost, if it was.
  std::optional<std::string> engine_failure();

 private:
  void launch_loop();
  void start_cameras();
  void stop();
  // Starts the GpuWatch for a GPU engine, and stops it for the CPU engine.
  void follow_gpu();
  Refusal hand_over(const Parameters& parameters, Engine* engine);
  Refusal replace_engine(const Settings& settings, const Parameters& parameters);
  Refusal adopt(const Settings& settings, const Parameters& parameters);
  void tell_recorder(uint64_t generation, const Settings& settings);
  std::unique_ptr<Engine> make_engine(const Parameters& parameters);
  std::unique_ptr<Engine> make_rank_engine(const Parameters& parameters, const ranks::MakeEngine& make_own);
  void publish_profile();
  void place_this_thread(size_t member);
  void wake() const noexcept;

  const bool shares_process_, watches_gpu_;
  ranks::Group* const ranks_;  // null in a single process
  std::vector<RankProfile> rank_profiles_;
  std::vector<std::string> rank_refusals_;
  EngineChoice choice_;  // made anew with each shape
  Placement placement_;  // a thread writes its own entry while the one that started it waits
  std::string engine_description_;
  Profile profile_;
  LoopReport report_;
  Inbox inbox_;
  Publisher publisher_;
  std::shared_ptr<Recorder> recorder_;  // shared with a dump that outlasts this

  std::mutex engine_mutex_;  // guards the two below among threads other than the loop's
  std::shared_ptr<const Parameters> parameters_;
  std::unique_ptr<Engine> engine_;

  std::vector<SourceControl*> source_controls_;  // the loop's sources own them
  std::optional<Loop> loop_;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
  std::optional<GpuWatch> gpu_watch_;
};

}  // namespace aortc
