// A fixed pool of buffers for outgoing messages. The loop thread takes them, and libzmq's I/O thread returns
// them.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>
#include <zmq.hpp>

namespace aortc {

// A buffer's return shows that its message has left libzmq's queue, which libzmq does not report otherwise.
// The pool must outlive the context.
class MessagePool {
 public:
  MessagePool(size_t messages, size_t largest_bytes)
      : largest_bytes_(largest_bytes),
        bytes_(std::make_unique_for_overwrite<std::byte[]>(messages * largest_bytes)),
        lent_(messages) {}

  // Initialises the message, unless every buffer is lent. It takes the first free buffer, which is the
  // likeliest to be in the cache.
  bool lend(zmq_msg_t& message, size_t bytes) noexcept {
    const auto free = std::ranges::find_if_not(lent_, is_set);
    if (free == lent_.end() || bytes > largest_bytes_) return false;
    std::byte* buffer = bytes_.get() + (free - lent_.begin()) * largest_bytes_;
    if (zmq_msg_init_data(&message, buffer, bytes, take_back, &*free) != 0) return false;
    free->store(true, std::memory_order_relaxed);  // sending the message publishes it
    return true;
  }

  bool all_returned() const noexcept { return std::ranges::none_of(lent_, is_set); }

 private:
  // The release on libzmq's thread pairs with this acquire, so that no buffer is refilled while it is read.
  static bool is_set(const std::atomic<bool>& lent) { return lent.load(std::memory_order_acquire); }
  static void take_back(void* /*buffer*/, void* lent) {
    static_cast<std::atomic<bool>*>(lent)->store(false, std::memory_order_release);
  }

  const size_t largest_bytes_;
  const std::unique_ptr<std::byte[]> bytes_;
  std::vector<std::atomic<bool>> lent_;
};

}  // namespace aortc
