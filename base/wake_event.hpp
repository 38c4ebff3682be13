// An eventfd by which one thread wakes another that sleeps in poll(). Only the woken thread may clear it.
#pragma once

#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/descriptor.hpp"

namespace aortc {

class WakeEvent {
 public:
  WakeEvent() : descriptor_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (!descriptor_) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
  }

  int descriptor() const noexcept { return descriptor_.get(); }

  void signal() noexcept {
    ++signals_;
    eventfd_write(descriptor_.get(), 1);
  }

  // Returns whether it had been signalled, and makes no system call if it had not.
  bool clear() noexcept {
    eventfd_t signals = 0;
    if (signals_ == cleared_ || eventfd_read(descriptor_.get(), &signals) != 0) return false;
    cleared_ += signals;
    return true;
  }

 private:
  Descriptor descriptor_;
  std::atomic<uint64_t> signals_ = 0;
  uint64_t cleared_ = 0;
};

}  // namespace aortc
