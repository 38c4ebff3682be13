#include "gpu/cuda/runtime/persistent_kernel_scope.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace aortc {
namespace {

std::mutex scope_mutex;
size_t tenants = 0;
std::vector<std::function<void()>> put_off;

}  // namespace

PersistentKernelScope::PersistentKernelScope() {
  const std::lock_guard lock(scope_mutex);
  ++tenants;
}

PersistentKernelScope::~PersistentKernelScope() {
  const std::lock_guard lock(scope_mutex);
  if (--tenants > 0) return;
  for (const auto& clean_up : std::exchange(put_off, {})) clean_up();
}

void when_vacant(std::function<void()> clean_up) noexcept {
  const std::lock_guard lock(scope_mutex);
  if (tenants == 0) return clean_up();
  put_off.push_back(std::move(clean_up));
}

}  // namespace aortc
