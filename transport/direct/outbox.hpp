// A ring buffer, for one thread, of the bytes that a socket has not taken yet.
#pragma once

#include <algorithm>
#include <memory>

#include "base/array.hpp"
#include "transport/direct/zmtp.hpp"

namespace aortc::direct {

class Outbox {
 public:
  explicit Outbox(size_t capacity_bytes)
      : ring_(std::make_unique_for_overwrite<std::byte[]>(capacity_bytes)), capacity_bytes_(capacity_bytes) {}

  bool empty() const noexcept { return waiting_bytes_ == 0; }
  size_t room_bytes() const noexcept { return capacity_bytes_ - waiting_bytes_; }

  std::array<Bytes, 2> waiting() const noexcept {
    const size_t before_end = std::min(waiting_bytes_, capacity_bytes_ - first_);
    return {Bytes(ring_.get() + first_, before_end), Bytes(ring_.get(), waiting_bytes_ - before_end)};
  }

  // The caller must have checked room_bytes().
  void push(Bytes bytes) noexcept {
    const size_t place = (first_ + waiting_bytes_) % capacity_bytes_;
    const size_t before_end = std::min(bytes.size(), capacity_bytes_ - place);
    copy_values(bytes.first(before_end), ring_.get() + place);
    copy_values(bytes.subspan(before_end), ring_.get());
    waiting_bytes_ += bytes.size();
  }

  void pop(size_t bytes) noexcept {
    waiting_bytes_ -= bytes;
    first_ = empty() ? 0 : (first_ + bytes) % capacity_bytes_;  // restarting at 0 reuses cached pages
  }

  void clear() noexcept { pop(waiting_bytes_); }

 private:
  std::unique_ptr<std::byte[]> ring_;
  size_t capacity_bytes_;
  size_t first_ = 0;
  size_t waiting_bytes_ = 0;
};

}  // namespace aortc::direct
