#include <array>
#include <thread>

#include "gpu/cuda/common/device_clock.cuh"
#include "gpu/cuda/runtime/context.hpp"

namespace aortc {
namespace {

constexpr unsigned kLoadThreads = 256, kBlocksPerSm = 8;  // as many threads as a multiprocessor holds
constexpr uint32_t kLongKernelNs = 2'000'000, kShortKernelNs = 5'000, kShortKernels = 200;
constexpr size_t kSweptBytes = size_t{512} << 20;  // far more than any L2 cache
constexpr size_t kCopiedBytes = size_t{32} << 20;

__global__ void __launch_bounds__(kLoadThreads) compute(uint32_t duration_ns, float* never_written) {
  float values[] = {1, 2, 3, static_cast<float>(threadIdx.x)};
  for (const uint32_t began = stamp_now(); nanoseconds_between(began, stamp_now()) < duration_ns;) {
#pragma unroll
    for (int step = 0; step < 32; ++step) {
      for (float& value : values) value = value * 0.999F + 0.5F;
    }
  }
  if (const float sum = values[0] + values[1] + values[2] + values[3]; sum < 0) *never_written = sum;
}

__global__ void __launch_bounds__(kLoadThreads) sweep(const uint4* from, uint4* to, size_t words) {
  for (size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < words; at += gridDim.x * blockDim.x)
    to[at] = from[at];
}

class Load final : public GpuLoad {
 public:
  Load(Kind kind, const GpuPlace& place)
      : context_(place),
        kind_(kind),
        bytes_(kind == Kind::memory   ? kSweptBytes
               : kind == Kind::copies ? kCopiedBytes
                                      : 0),
        from_(bytes_),
        to_(bytes_),
        host_(kind == Kind::copies ? bytes_ : 0),
        stream_(make_stream()) {
    for (auto& event : round_ends_) {
      cudaEvent_t made = nullptr;
      AORTC_CHECK_CUDA(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "create an event");
      event.reset(made);
    }
    run_round({});  // loads the kernel
    AORTC_CHECK_CUDA(cudaStreamSynchronize(stream_.get()), "run a load");
  }

  void run_round(const std::stop_token& stop) override {
    context_.select();
    enqueue();
    AORTC_CHECK_CUDA(cudaEventRecord(round_ends_[0].get(), stream_.get()), "run a load");
    AORTC_CHECK_CUDA(cudaGetLastError(), "run a load");
    std::swap(round_ends_[0], round_ends_[1]);
    cudaError_t status = cudaErrorNotReady;
    while ((status = cudaEventQuery(round_ends_[0].get())) == cudaErrorNotReady) {
      if (stop.stop_requested()) return;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    check_cuda(status, "run a load", AORTC_CALL_SITE(cudaEventQuery));
  }

 private:
  void enqueue() const {
    cudaStream_t stream = stream_.get();
    const unsigned blocks = kBlocksPerSm * context_.multiprocessors();
    auto* unused = reinterpret_cast<float*>(to_.data());
    switch (kind_) {
      case Kind::long_kernels:
        compute<<<blocks, kLoadThreads, 0, stream>>>(kLongKernelNs, unused);
        break;
      case Kind::short_kernels:
        for (uint32_t at = 0; at < kShortKernels; ++at)
          compute<<<blocks, kLoadThreads, 0, stream>>>(kShortKernelNs, unused);
        break;
      case Kind::memory:
        sweep<<<blocks, kLoadThreads, 0, stream>>>(reinterpret_cast<const uint4*>(from_.data()),
                                                   reinterpret_cast<uint4*>(to_.data()),
                                                   bytes_ / sizeof(uint4));
        break;
      case Kind::copies:
        cudaMemcpyAsync(to_.data(), host_.data(), bytes_, cudaMemcpyHostToDevice, stream);
        cudaMemcpyAsync(host_.data(), from_.data(), bytes_, cudaMemcpyDeviceToHost, stream);
        break;
    }
  }

  const Context context_;
  const Kind kind_;
  const size_t bytes_;
  const DeviceArray<std::byte> from_, to_;
  const PinnedArray<std::byte> host_;
  const Stream stream_;
  std::array<Owned<cudaEvent_t, cudaEventDestroy>, 2> round_ends_;
};

}  // namespace

std::unique_ptr<GpuLoad> make_gpu_load(GpuLoad::Kind kind, const GpuPlace& place) {
  return std::make_unique<Load>(kind, place);
}

}  // namespace aortc
