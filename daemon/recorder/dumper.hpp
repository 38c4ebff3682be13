// Dumps the flight recorder on request or after a fault, one dump at a time, on a background thread.
#pragma once

#include <future>
#include <thread>

#include "daemon/recorder/dump.hpp"
#include "telemetry/publisher.hpp"

namespace aortc {

class Dumper {
 public:
  using Callback = std::function<void(const std::shared_future<Dump>&)>;

  Dumper(std::shared_ptr<Recorder> recorder, const Settings& settings, Publisher& publisher);
  // Leaves an unfinished dump running.
  ~Dumper();
  Dumper(const Dumper&) = delete;
  Dumper& operator=(const Dumper&) = delete;

  // Requests a dump. tend() calls `asker` back with one that began after this call.
  void ask(Callback asker) { waiting_.push_back(std::move(asker)); }
  // Reports a dump that has ended, and starts one that was asked for or that a fault calls for.
  void tend();
  bool busy() const { return thread_.joinable(); }
  // Cuts the running dump short if the dump of a fault waits behind it.
  void give_way_to_fault();

 private:
  void follow_hold();
  void report();

  const std::shared_ptr<Recorder> recorder_;
  const DumpPlace place_;
  Publisher& publisher_;
  std::vector<Callback> waiting_, served_;
  std::string_view cause_;
  uint64_t onset_position_ = 0;  // of the last hold that was copied or dumped
  std::future<TapeCopy> onset_;
  std::shared_future<Dump> dump_;
  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace aortc
