// The thread that opens, checks and reopens a link's stream, so that the loop thread never does. One atomic
// state hands the stream between the two.
#pragma once

#include <atomic>
#include <thread>

#include "transport/shm/shm_transport.hpp"
#include "transport/shm/stream.hpp"

namespace aortc::shm {

// What a source or a sink does on the watch's thread. Only `find` may throw, and only Unusable.
class StreamHandler {
 public:
  virtual ~StreamHandler() = default;

  // Opens the stream, or returns null while there is none.
  virtual std::unique_ptr<Stream> find() = 0;
  // Does this end's background work, or sleeps, until `until_ns` on the steady clock.
  virtual void serve_until(const Stream& stream, int64_t until_ns) = 0;
  // Why the stream must be given up, or null while it is usable.
  virtual const char* loss_reason(const Stream& stream) = 0;
  // Drops whatever refers to the stream, which is about to be unmapped.
  virtual void release() = 0;
};

// These log one line that names the configuration's key and the stream's file.
void log_warning(const ShmOptions& options, std::string_view problem);
void log_info(const ShmOptions& options, std::string_view news);

// A thread that follows the stream at one path, and lends it to the loop thread.
class StreamWatch {
 public:
  enum class AtStart { log_refusal, throw_refusal };

  // Looks for the stream once before it returns. With `throw_refusal`, an unusable one throws InputError.
  StreamWatch(ShmOptions options, StreamHandler& handler, AtStart at_start);
  ~StreamWatch();
  StreamWatch(const StreamWatch&) = delete;
  StreamWatch& operator=(const StreamWatch&) = delete;

  // For the loop thread: takes a new stream, or gives back one that has gone. Between two streams there is
  // always a `detached`.
  PeerChange follow() noexcept {
    Loan loan = loan_.load(std::memory_order_relaxed);
    if (loan == Loan::offered && loan_.compare_exchange_strong(loan, Loan::taken)) {
      borrowed_ = stream_.get();
      return PeerChange::attached;
    }
    if (loan != Loan::recalled) return PeerChange::none;
    borrowed_ = nullptr;
    loan_ = Loan::none;
    return PeerChange::detached;
  }
  // For the loop thread: the stream, which stays mapped until the next follow(), or null.
  const Stream* borrowed() const noexcept { return borrowed_; }

 private:
  // The watch's thread changes `stream_` only while the state is `none`.
  enum class Loan { none, offered, taken, recalled };

  void run();
  void look(bool throw_refusal);
  void recall(const char* reason);
  void warn_once(const std::string& problem);

  const ShmOptions options_;
  StreamHandler& handler_;
  std::unique_ptr<Stream> stream_;
  bool in_service_ = false;
  std::string last_warning_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;

  alignas(64) std::atomic<Loan> loan_ = Loan::none;
  const Stream* borrowed_ = nullptr;
};

}  // namespace aortc::shm
