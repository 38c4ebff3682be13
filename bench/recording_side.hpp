#pragma once

#include <chrono>

#include "base/scratch_folder.hpp"
#include "bench/figures.hpp"
#include "cli/child_process.hpp"
#include "daemon/control/server.hpp"

namespace aortc::bench {

// `aortc record` beside a trial, and the control socket that feeds it.
class RecordingSide {
 public:
  // Make it before the loop, whose memory would fault page by page after a fork.
  RecordingSide(zmq::context_t& context, const Settings& settings, const std::filesystem::path& parent);

  // Returns once the recording has begun. The driver must outlive this.
  void attach(const Settings& settings, LoopDriver& driver);
  // Waits up to that long for requests, and answers them.
  void serve(std::chrono::milliseconds patience);
  // For a loop that has ended. Throws if the recording was cut short.
  Recorded finish();

 private:
  ControlServer server_;
  const ScratchFolder folder_;
  Child child_;
  LoopDriver* driver_ = nullptr;
  std::optional<RecorderRequests> recorder_requests_;
  std::optional<Operations> operations_;
};

}  // namespace aortc::bench
