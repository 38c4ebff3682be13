// Sets values in the daemon under a lease, which a background thread renews. The daemon restores the old
// values when the lease ends or this process dies.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "client/live_loop.hpp"

namespace aortc {

class Lease {
 public:
  Lease(const LiveLoop& loop, Values values);
  // Ends the lease and, if it can, waits until the daemon has restored the old values.
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // New values for the same keys.
  void replace(Values values);
  // The first generation that has the present values. Each renewal makes a later one with the same values.
  uint64_t generation() const;
  // Throws if the lease could not be renewed, or may have run out.
  void check() const;

 private:
  uint64_t renew(double lease_s);
  void keep_renewing();

  const LiveLoop& loop_;
  const uint64_t earlier_faults_;
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  bool ending_ = false;
  Values values_;
  uint64_t generation_ = 0;
  int64_t renewed_ns_ = 0;
  std::exception_ptr failure_;
  std::thread renewer_;
};

}  // namespace aortc
