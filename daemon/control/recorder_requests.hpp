#pragma once

#include <future>

#include "daemon/control/outcome.hpp"
#include "daemon/control/request.hpp"
#include "daemon/driver/loop_driver.hpp"
#include "daemon/recorder/dumper.hpp"

namespace aortc {

// How long an exit waits for dumps once the loops have ended, and so the mirrors are parked.
inline constexpr int64_t kDumpWaitNs = 10 * kSecondNs;

// Serves the requests about the recorder, on the thread that takes them. It refuses each if there is none.
class RecorderRequests {
 public:
  RecorderRequests(const Settings& settings, LoopDriver& driver);

  std::future<Outcome> dump();
  Outcome read(const TapeRequest& request);
  Outcome read(const GenerationRequest& request) const;

  // Call it every few milliseconds.
  void tend();
  bool dumping() const { return dumper_ && dumper_->busy(); }
  // Whether a recorder that was reading lately has yet to hear that the loop has ended.
  bool has_readers() const;

 private:
  Recorder& recorder() const;

  LoopDriver& driver_;
  std::optional<Dumper> dumper_;
  std::map<uint64_t, int64_t> last_read_ns_;  // by reader
  std::optional<int64_t> loop_ended_ns_;
};

}  // namespace aortc
