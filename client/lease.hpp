#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "client/live_loop.hpp"

namespace aortc {

// Values that the daemon holds only while this process lives and keeps the lease.
class Lease {
 public:
  Lease(const LiveLoop& loop, Values values);
  // Waits for the daemon to have put back what was there before, if it can.
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // New values for the same keys.
  void replace(Values values);
  // From which the present values hold. Each renewal makes a later one with the same values.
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
