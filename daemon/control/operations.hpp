// Carries out control requests. Reads and orders run at once on the caller's thread, so that `status` and
// `open` never wait behind a matrix upload; changes and saves queue for a worker thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "daemon/control/live_settings.hpp"
#include "daemon/control/recorder_requests.hpp"

namespace aortc {

// A `close` or `resume` that follows a change also queues, and a later order to stop cancels it.
class Operations {
 public:
  // Without a store, as in a benchmark, changes end with the process.
  Operations(Settings settings, LoadSettings load, LoopDriver& driver, RecorderRequests& recorder_requests,
             ChangeStore* store = nullptr);
  ~Operations();
  Operations(const Operations&) = delete;
  Operations& operator=(const Operations&) = delete;

  // Only one thread may call this. It throws only to refuse a dump, and the future never holds an exception.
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
  Outcome perform(const FilesRequest& request);
  Outcome perform(const EditsRequest& request);
  Outcome perform(const SkyRequest& request);
  Outcome perform(const ChangesRequest& request);
  static Outcome perform(const DumpRequest& /*request*/) { throw std::logic_error("start() serves a dump"); }
  Outcome perform(const TapeRequest& request) { return recorder_requests_.read(request); }
  Outcome perform(const GenerationRequest& request) { return recorder_requests_.read(request); }
  void work();
  void announce_refusal(std::string_view cause, const std::exception& error);

  LoopDriver& driver_;
  RecorderRequests& recorder_requests_;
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
