// Arrays and single values in anonymous shared memory, which a forked process shares with its parent.
#pragma once

#include <sys/mman.h>

#include <memory>
#include <new>
#include <span>

namespace aortc::bench {

// The elements' destructors are never run.
template <class T>
class SharedArray : public std::span<T> {
 public:
  explicit SharedArray(size_t count) : std::span<T>(map(count), count) {
    std::uninitialized_value_construct(this->begin(), this->end());
  }
  ~SharedArray() { munmap(this->data(), this->size_bytes()); }
  SharedArray(const SharedArray&) = delete;
  SharedArray& operator=(const SharedArray&) = delete;

 private:
  static T* map(size_t count) {
    void* memory =
        mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }
};

template <class T>
class Shared {
 public:
  T* operator->() const noexcept { return one_.data(); }

 private:
  SharedArray<T> one_{1};
};

}  // namespace aortc::bench
