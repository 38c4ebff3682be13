#pragma once

#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/descriptor.hpp"

namespace aortc::shm {

// A descriptor that one thread makes readable for another.
class Doorbell {
 public:
  Doorbell() : descriptor_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
    if (!descriptor_) throw std::system_error(errno, std::generic_category(), "cannot make an eventfd");
  }

  int descriptor() const noexcept { return descriptor_.get(); }

  void ring() noexcept {
    ++rings_;
    eventfd_write(descriptor_.get(), 1);
  }

  // Returns whether it had rung. Makes no system call otherwise.
  bool silence() noexcept {
    eventfd_t rings = 0;
    if (rings_ == heard_ || eventfd_read(descriptor_.get(), &rings) != 0) return false;
    heard_ += rings;
    return true;
  }

 private:
  Descriptor descriptor_;
  std::atomic<uint64_t> rings_ = 0;
  uint64_t heard_ = 0;
};

}  // namespace aortc::shm
