// Serves the control requests for dumps and for `aortc record`, on the thread that receives them.
#pragma once

#include <future>

#include "daemon/control/outcome.hpp"
#include "daemon/control/request.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "daemon/recorder/dumper.hpp"

namespace aortc {

// How long an exit waits for dumps. The wait begins once the loops have ended and parked their mirrors.
inline constexpr int64_t kDumpWaitNs = 10 * kSecondNs;

// Every request is refused if the recorder is disabled.
class RecorderRequests {
 public:
  RecorderRequests(const Settings& settings, LoopDriver& driver);

  std::future<Outcome> dump();
  Outcome read(const TapeRequest& request);
  Outcome read(const GenerationRequest& request) const;

  // Starts and reports dumps, and forgets old parameters and silent readers. Call it every few milliseconds.
  void tend();
  bool dumping() const { return dumper_ && dumper_->busy(); }
  // Whether an `aortc record` client that read recently has yet to learn that the loop has ended.
  bool has_readers() const;

 private:
  Recorder& recorder() const;

  LoopDriver& driver_;
  std::optional<Dumper> dumper_;
  std::map<uint64_t, int64_t> last_read_ns_;  // by reader
  std::optional<int64_t> loop_ended_ns_;
};

}  // namespace aortc
