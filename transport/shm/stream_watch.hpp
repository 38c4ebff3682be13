#pragma once

#include <atomic>
#include <thread>

#include "transport/shm/shm_transport.hpp"
#include "transport/shm/stream.hpp"

namespace aortc::shm {

// What a source or a sink does on the watch's thread. Only `find` may throw, and only Unusable.
class Keeper {
 public:
  virtual ~Keeper() = default;

  // Null while there is none.
  virtual std::unique_ptr<Stream> find() = 0;
  // Passes the time until then, on the steady clock.
  virtual void tend(const Stream& stream, int64_t until_ns) = 0;
  // As Stream::fate.
  virtual const char* fate(const Stream& stream) = 0;
  // The stream is about to be unmapped.
  virtual void leave() = 0;
};

// One line that names the configuration's key and the stream's file.
void warn_of(const ShmOptions& options, std::string_view problem);
void tell_of(const ShmOptions& options, std::string_view news);

// A thread that follows the stream at one path, and lends it to the loop thread.
class StreamWatch {
 public:
  enum class AtStart { log_refusal, throw_refusal };

  // Looks once before it returns. What is thrown is an InputError.
  StreamWatch(ShmOptions options, Keeper& keeper, AtStart at_start);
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
  // For the loop thread: null, or mapped until the next follow().
  const Stream* borrowed() const noexcept { return borrowed_; }

 private:
  // `stream_` changes only in `none`.
  enum class Loan { none, offered, taken, recalled };

  void run();
  void look(bool throw_refusal);
  void recall(const char* fate);
  void complain_once(const std::string& problem);

  const ShmOptions options_;
  Keeper& keeper_;
  std::unique_ptr<Stream> stream_;
  bool in_service_ = false;
  std::string last_complaint_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;

  alignas(64) std::atomic<Loan> loan_ = Loan::none;
  const Stream* borrowed_ = nullptr;
};

}  // namespace aortc::shm
