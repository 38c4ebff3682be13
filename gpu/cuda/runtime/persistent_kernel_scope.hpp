// Defers the freeing of CUDA resources while a persistent kernel runs, because such a call would wait for
// that kernel for ever.
#pragma once

#include <functional>

namespace aortc {

// An engine holds one for as long as its persistent kernel may run.
class PersistentKernelScope {
 public:
  PersistentKernelScope();
  ~PersistentKernelScope();
  PersistentKernelScope(const PersistentKernelScope&) = delete;
  PersistentKernelScope& operator=(const PersistentKernelScope&) = delete;
};

// Calls `clean_up` now if no PersistentKernelScope exists, or else when the last one ends.
void clean_up_when_safe(std::function<void()> clean_up) noexcept;

}  // namespace aortc
