// CUDA frees nothing while any kernel of the process runs, and waits instead.
#pragma once

#include <functional>

namespace aortc {

// Held for as long as a kernel may run that does not end by itself.
class PersistentKernelScope {
 public:
  PersistentKernelScope();
  ~PersistentKernelScope();
  PersistentKernelScope(const PersistentKernelScope&) = delete;
  PersistentKernelScope& operator=(const PersistentKernelScope&) = delete;
};

// Does it now, or else when the last tenancy ends.
void when_vacant(std::function<void()> clean_up) noexcept;

}  // namespace aortc
