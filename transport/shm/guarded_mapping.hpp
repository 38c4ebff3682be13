// A file mapping that survives the file's truncation, by means of a SIGBUS handler.
#pragma once

#include <atomic>
#include <cstddef>

namespace aortc::shm {

// The first access past the end of a truncated file, which would be a fatal SIGBUS, turns the whole mapping
// into private zeros instead.
class GuardedMapping {
 public:
  // A mapping's entry in the table that the signal handler searches.
  struct Entry {
    std::atomic<bool> taken, truncated;
    std::atomic<std::byte*> begin;
    std::atomic<size_t> bytes;
  };

  enum class Mode { read, write, private_copy };

  // Throws Unusable.
  GuardedMapping(int descriptor, size_t bytes, Mode mode);
  ~GuardedMapping();
  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;

  // Takes the page faults of the first `bytes` now. Throws Unusable if the pages cannot be had.
  void prefault(size_t bytes, bool for_writing) const;

  std::byte* begin() const noexcept { return begin_; }
  bool truncated() const noexcept { return entry_->truncated.load(); }

 private:
  std::byte* begin_;
  const size_t bytes_;
  Entry* entry_;
};

}  // namespace aortc::shm
