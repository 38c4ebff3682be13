// Messages whose bytes are counted while libzmq queues them, so that a sender can bound its queue's memory.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <tuple>
#include <vector>
#include <zmq.hpp>

namespace aortc {

// Copies `head` and `rest` into one message, whose size counts in `queued_bytes` until libzmq frees it.
// libzmq itself limits a queue only by its number of messages.
template <std::atomic<size_t>& queued_bytes>
zmq::message_t counted_message(std::span<const std::byte> head, std::span<const std::byte> rest = {}) {
  using Bytes = std::vector<std::byte>;
  auto copy = std::make_unique<Bytes>();
  copy->reserve(head.size() + rest.size());
  for (const auto part : {head, rest}) copy->insert(copy->end(), part.begin(), part.end());
  const auto release = [](void* /*data*/, void* owner) {
    // This runs on libzmq's thread, and ThreadSanitizer cannot see that hand-over. The load pairs with the
    // addition below to show it.
    std::ignore = queued_bytes.load();
    const std::unique_ptr<Bytes> sent(static_cast<Bytes*>(owner));
    queued_bytes -= sent->size();
  };
  zmq::message_t message(copy->data(), copy->size(), +release, copy.get());
  queued_bytes += copy.release()->size();
  return message;
}

}  // namespace aortc
