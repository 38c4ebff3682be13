#include "gpu/cuda/runtime/persistent_kernel_scope.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace aortc {
namespace {

std::mutex scope_mutex;
size_t open_scopes = 0;
std::vector<std::function<void()>> deferred_clean_ups;

}  // namespace

PersistentKernelScope::PersistentKernelScope() {
  const std::lock_guard lock(scope_mutex);
  ++open_scopes;
}

PersistentKernelScope::~PersistentKernelScope() {
  const std::lock_guard lock(scope_mutex);
  if (--open_scopes > 0) return;
  for (const auto& clean_up : std::exchange(deferred_clean_ups, {})) clean_up();
}

void clean_up_when_safe(std::function<void()> clean_up) noexcept {
  const std::lock_guard lock(scope_mutex);
  if (open_scopes == 0) return clean_up();
  deferred_clean_ups.push_back(std::move(clean_up));
}

}  // namespace aortc
