#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "daemon/control/live_settings.hpp"

namespace aortc {

struct Outcome {
  Outgoing reply;  // all but its id, run and sequence
  bool awaits_ramp = false;
  MirrorSet flattens;  // a success only if the loop is still open when the ramp ends
};

// The refusal that stands for an exception.
Outcome failure(const std::exception& error);

// Carries out requests. Reads and orders are done at once, so that `status` and `open` never wait behind
// a matrix; changes and saves queue for a thread of their own. So does a `close` that follows a change,
// and a later order to stop cancels it.
class Operations {
 public:
  Operations(Settings settings, LoadSettings load, LoopDriver& driver);
  ~Operations();
  Operations(const Operations&) = delete;
  Operations& operator=(const Operations&) = delete;

  // For one thread. The future never holds an exception.
  std::future<Outcome> start(Request request);

 private:
  Outcome attempt(const Request& request);
  void check_conditions(const Request& request) const;
  Outcome perform(const StatusRequest& request);
  Outcome perform(const GetRequest& request);
  Outcome perform(const OrderRequest& request);
  Outcome perform(const SetRequest& request);
  Outcome perform(const ReloadRequest& request);
  Outcome perform(const SaveRequest& request);
  void work();
  void announce_refusal(std::string_view cause, const std::exception& error);

  LoopDriver& driver_;
  LiveSettings settings_;

  std::mutex order_mutex_;
  std::atomic<uint64_t> stops_ = 0;  // orders to open, pause or flatten so far

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<Outcome()>> queue_;
  bool working_ = false;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace aortc
