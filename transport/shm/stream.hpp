// An open ImageStreamIO stream, and atomic access to the fields that other processes write. Its header works
// like a seqlock: a reader checks the write flag and the counter around its copy.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/descriptor.hpp"
#include "transport/shm/guarded_mapping.hpp"
#include "transport/shm/layout.hpp"

namespace aortc::shm {

// These two are for the fields that other processes change.
template <class Field>
Field load_shared(Field& field, std::memory_order order = std::memory_order_relaxed) noexcept {
  return std::atomic_ref(field).load(order);
}

template <class Field>
void store_shared(Field& field, std::type_identity_t<Field> value,
                  std::memory_order order = std::memory_order_relaxed) noexcept {
  std::atomic_ref(field).store(value, order);
}

// ThreadSanitizer has no fences, and sees nothing of the other process either.
inline void fence([[maybe_unused]] std::memory_order order) noexcept {
#ifndef __SANITIZE_THREAD__
  std::atomic_thread_fence(order);
#endif
}

enum class Access {
  read,
  read_and_wait,  // waiting writes to a semaphore; where that is not allowed, the same as `read`
  write,          // keeps every other sink out
};

// A checked and mapped stream. Every address comes from the header as it was checked, never from the live
// one, so nothing that another process writes can lead outside the mapping.
class Stream {
 public:
  // Null if there is no such file. Throws Unusable.
  static std::unique_ptr<Stream> open(const std::filesystem::path& file, Access access);
  // Throws Unusable.
  Stream(Descriptor descriptor, Access access);

  const Layout& layout() const noexcept { return layout_; }
  int descriptor() const noexcept { return descriptor_.get(); }
  bool writable() const noexcept { return access_ != Access::read; }
  uint64_t frames_when_opened() const noexcept { return checked_.frames; }

  template <class Part>
  Part* at(size_t offset) const noexcept {
    return reinterpret_cast<Part*>(mapping_.begin() + offset);
  }
  Header& header() const noexcept { return *at<Header>(0); }
  std::byte* slice(size_t index) const noexcept {
    return at<std::byte>(sizeof(Header) + index * layout_.frame_bytes);
  }

  // False once the stream has been initialised anew or truncated. Makes no system call.
  bool intact() const noexcept {
    Header& live = header();
    return std::memcmp(live.version.data(), checked_.version.data(), offsetof(Header, accessed)) == 0 &&
           load_shared(live.semaphores) == checked_.semaphores &&
           load_shared(live.keywords) == checked_.keywords && !mapping_.truncated();
  }
  // Why this is no longer the stream at `file`, such as "removed", or null while it still is.
  const char* loss_reason(const std::filesystem::path& file) const noexcept;

 private:
  Layout read_layout();

  Descriptor descriptor_;
  const Access access_;
  struct stat status_ {};
  Header checked_{};
  const Layout layout_;
  GuardedMapping mapping_;
};

}  // namespace aortc::shm
