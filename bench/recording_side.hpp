// Runs `aortc record` as a child process beside a trial, and serves the control socket that feeds it.
#pragma once

#include <chrono>

#include "base/scratch_folder.hpp"
#include "bench/figures.hpp"
#include "cli/child_process.hpp"
#include "daemon/control/server.hpp"

namespace aortc::bench {

class RecordingSide {
 public:
  // Construct it before the loop: it forks, and a fork would make each page of the loop's memory fault again.
  RecordingSide(zmq::context_t& context, const Settings& settings, const std::filesystem::path& parent);

  // Returns once the recording has begun. The driver must outlive this.
  void attach(const Settings& settings, LoopDriver& driver);
  // Waits up to `patience` for requests, and answers them.
  void serve(std::chrono::milliseconds patience);
  // Call it after the loop has ended. Throws if the recording was cut short.
  Recorded finish();

 private:
  ControlServer server_;
  const ScratchFolder folder_;
  ChildProcess child_;
  LoopDriver* driver_ = nullptr;
  std::optional<RecorderRequests> recorder_requests_;
  std::optional<Operations> operations_;
};

}  // namespace aortc::bench
