#include "gpu/cuda/runtime/context.hpp"

#include <cuda.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/shared_library.hpp"
#include "gpu/cuda/runtime/device.hpp"

namespace aortc {
namespace {

struct Driver : SharedLibrary {
  Driver() : SharedLibrary("libcuda.so.1") {}

  AORTC_SYMBOL(cuGetErrorString);
  AORTC_SYMBOL(cuDeviceGet);
  AORTC_SYMBOL(cuDeviceGetDevResource);
  AORTC_SYMBOL(cuDevSmResourceSplitByCount);
  AORTC_SYMBOL(cuDevResourceGenerateDesc);
  AORTC_SYMBOL(cuGreenCtxCreate);
  AORTC_SYMBOL(cuCtxFromGreenCtx);
  AORTC_SYMBOL(cuCtxSetCurrent);
};

const Driver& driver() {
  static const Driver library;
  return library;
}

[[noreturn]] void refuse_partition(const std::string& why) {
  throw std::runtime_error("the GPU cannot be partitioned: " + why);
}

void check_driver(CUresult result, const CallSite& site) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().cuGetErrorString(result, &text);
  refuse_partition((text != nullptr ? text : std::to_string(result)) + site.text());
}

#define AORTC_CALL_DRIVER(name, ...) check_driver(driver().name(__VA_ARGS__), AORTC_CALL_SITE(name))

// The GPU always splits into the same groups, so ranges of them that do not overlap share no multiprocessor.
CUcontext make_green_context(const GpuPlace& place) {
  if (const auto& error = driver().error) refuse_partition(*error);
  CUdevice device = 0;
  AORTC_CALL_DRIVER(cuDeviceGet, &device, place.device);
  CUdevResource whole{};
  AORTC_CALL_DRIVER(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM);
  unsigned count = whole.sm.smCount / kSmsAtOnce;
  std::vector<CUdevResource> groups(count);
  // No kernel here has clusters, which would need groups of eight. Older toolkits cannot say so.
#if CUDA_VERSION >= 12060
  constexpr unsigned kSplitFlags = CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
#else
  constexpr unsigned kSplitFlags = 0;
#endif
  AORTC_CALL_DRIVER(cuDevSmResourceSplitByCount, groups.data(), &count, &whole, nullptr, kSplitFlags,
                    kSmsAtOnce);
  const unsigned each = groups.at(0).sm.smCount;
  if (place.first_sm % each != 0 || place.sms % each != 0 || place.first_sm + place.sms > count * each)
    refuse_partition("it splits into " + std::to_string(count) + " groups of " + std::to_string(each));

  CUdevResourceDesc description = nullptr;
  AORTC_CALL_DRIVER(cuDevResourceGenerateDesc, &description, &groups[place.first_sm / each],
                    place.sms / each);
  CUgreenCtx green = nullptr;
  AORTC_CALL_DRIVER(cuGreenCtxCreate, &green, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
  CUcontext context = nullptr;
  AORTC_CALL_DRIVER(cuCtxFromGreenCtx, &context, green);
  return context;
}

CUcontext green_context(const GpuPlace& place) {
  static std::mutex mutex;
  static std::map<std::tuple<int, uint32_t, uint32_t>, CUcontext> made;
  const std::lock_guard lock(mutex);
  CUcontext& context = made[{place.device, place.first_sm, place.sms}];
  if (context == nullptr) context = make_green_context(place);
  return context;
}

}  // namespace

// Streams share eight queues by default, and one behind a persistent kernel could wait for it.
void prepare_to_share_gpu() { setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", /*replace=*/0); }

Context::Context(const GpuPlace& place) : device_(place.device), multiprocessors_(place.sms) {
  AORTC_CHECK_CUDA(cudaSetDevice(device_), "be selected");
  if (place.sms == 0) {
    multiprocessors_ = device_attribute(cudaDevAttrMultiProcessorCount, device_);
    return;
  }
  green_ = green_context(place);
  AORTC_CALL_DRIVER(cuCtxSetCurrent, green_);
}

bool Context::select() const noexcept {
  if (green_ == nullptr) return cudaSetDevice(device_) == cudaSuccess;
  return driver().cuCtxSetCurrent(green_) == CUDA_SUCCESS;
}

}  // namespace aortc
