#include "gpu/cuda/kernels.hpp"

#include <algorithm>
#include <cuda/atomic>

namespace aortc {
namespace {

constexpr uint32_t kRelayedBit = 1U << 30;
constexpr uint32_t kLiveBit = 1U << 31;  // this pass answers a frame
constexpr unsigned kThreads = 128;
constexpr unsigned kMostPullThreads = 1024;

using HostWord = cuda::atomic_ref<uint32_t, cuda::thread_scope_system>;
using DeviceWord = cuda::atomic_ref<uint32_t, cuda::thread_scope_device>;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
};

constexpr unsigned blocks_for(size_t threads, unsigned block) {
  return std::max<size_t>(1, (threads + block - 1) / block);
}

__device__ uint32_t thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ const float* tables_of(const PassView& view, uint32_t order) {
  return view.tables[bank_in(order, kTableBankBit)];
}

// On Hopper the centroid kernel starts while the pull kernel still waits, which takes its launch off the
// clock.
__device__ void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

__device__ void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ void prefetch(const float* value) { asm volatile("prefetch.L1 [%0];" : : "l"(value)); }

__device__ bool hands_over(uint32_t order, int matrix_bank) {
  return (order & kStopBit) != 0 || bank_in(order, kMatrixBankBit) != matrix_bank;
}

__device__ uint32_t poll_host(const PassView& view, int matrix_bank) {
  const uint32_t answered = view.state->answered_ticket;
  while (true) {
    // Acquires the frame and the carry, which the host released with the doorbell.
    const uint32_t doorbell = HostWord(*view.doorbell).load(cuda::memory_order_acquire);
    if (hands_over(doorbell, matrix_bank)) return doorbell;
    if ((doorbell & kTicketBits) != answered) return doorbell | kLiveBit;
  }
}

// More than one reader of the doorbell would jam PCIe. The first block to arrive takes the job, so that
// no block ever waits for one that has not been scheduled.
__device__ uint32_t await_order(const PassView& view, int matrix_bank) {
  const DeviceWord relay(view.state->relay);
  uint32_t order = 0;
  if (atomicAdd(&view.state->arrivals, 1) == 0) {
    order = poll_host(view, matrix_bank) | kRelayedBit;
    if ((order & kCrashBit) != 0) __trap();
    relay.store(order, cuda::memory_order_release);  // passes the host's release on to the other blocks
    view.state->order = order;
  }
  while (order == 0) order = relay.load(cuda::memory_order_acquire);
  return order;
}

template <class Raw>
__device__ void calibrate_word(const SensorView& sensor, const float* tables, uint32_t word) {
  constexpr int kCount = sizeof(uint4) / sizeof(Raw);
  using Floats = Pack<float, kCount>;
  const uint4 bits = __ldcv(static_cast<const uint4*>(sensor.frame) + word);
  const Floats dark = reinterpret_cast<const Floats*>(tables + sensor.dark_offset)[word];
  const Floats flat = reinterpret_cast<const Floats*>(tables + sensor.flat_offset)[word];
  Pack<Raw, kCount> raw;
  memcpy(&raw, &bits, sizeof bits);
  Floats pixels;
#pragma unroll
  for (int at = 0; at < kCount; ++at) {
    pixels.at[at] = calibrated_pixel(static_cast<float>(raw.at[at]), dark.at[at], flat.at[at]);
  }
  reinterpret_cast<Floats*>(sensor.pixels)[word] = pixels;
}

// Waits for the doorbell, then fetches 16 bytes a thread over PCIe. Each row of blocks calibrates one
// sensor's pixels, and the last row fetches the carry.
__global__ void __launch_bounds__(kMostPullThreads)
    pull(const __grid_constant__ PassView view, int matrix_bank) {
  const bool for_carry = blockIdx.y == view.sensor_count;
  const uint32_t words = for_carry ? (view.output_count + 3) / 4 : view.sensors[blockIdx.y].frame_words;
  if (blockIdx.x * blockDim.x >= words) return;
  admit_next_kernel();

  __shared__ uint32_t order;
  if (threadIdx.x == 0) order = await_order(view, matrix_bank);
  __syncthreads();
  const uint32_t word = thread_number();
  if ((order & kLiveBit) == 0 || word >= words) return;

  if (for_carry) {
    reinterpret_cast<uint4*>(view.carry)[word] =
        __ldcv(reinterpret_cast<const uint4*>(view.host_carry) + word);
    return;
  }
  const SensorView& sensor = view.sensors[blockIdx.y];
  with_value_type(sensor.dtype,
                  [&](auto zero) { calibrate_word<decltype(zero)>(sensor, tables_of(view, order), word); });
}

// A few neighbouring lanes share each box, a column apiece. In an idle pass it reworks the old pixels.
__global__ void centroid(const __grid_constant__ PassView view) {
  const SensorView& sensor = view.sensors[blockIdx.y];
  const int lanes = 1 << sensor.lanes_per_box_log2;
  const int lane = threadIdx.x & (lanes - 1);
  const uint32_t number = thread_number() >> sensor.lanes_per_box_log2;
  const bool in_use = number < sensor.box_count;
  const Box box = in_use ? sensor.boxes[number] : Box{};
  await_previous_kernel();
  const float* tables = tables_of(view, view.state->order);
  const auto rule = *reinterpret_cast<const CentroidRule*>(tables + sensor.rule_offset);
  const float* reference = tables + view.reference_offset;
  if (in_use) {
    prefetch(reference + sensor.layout.first_x + number * sensor.layout.stride);
    prefetch(reference + sensor.layout.first_y + number * sensor.layout.stride);
  }

  BoxSums sums{};
  for (int x = lane; x < box.width; x += lanes) {
    const float* column = sensor.pixels + box.y0 * sensor.width + box.x0 + x;
    float flux = 0;
    float y_moment = 0;
    // Rows go in batches so that their loads are in flight together; a pixel of 0 weighs nothing.
    constexpr int kBatch = 12;
    for (int top = 0; top < box.height; top += kBatch) {
      float pixels[kBatch];
#pragma unroll
      for (int y = 0; y < kBatch; ++y)
        pixels[y] = top + y < box.height ? column[(top + y) * sensor.width] : 0;
#pragma unroll
      for (int y = 0; y < kBatch; ++y) {
        const float weight = pixel_weight(pixels[y], rule);
        flux += weight;
        y_moment += weight * from_middle(top + y, box.height);
      }
    }
    sums.flux += flux;
    sums.x_moment += flux * from_middle(x, box.width);
    sums.y_moment += y_moment;
  }
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    sums.flux += __shfl_xor_sync(~0U, sums.flux, distance);
    sums.x_moment += __shfl_xor_sync(~0U, sums.x_moment, distance);
    sums.y_moment += __shfl_xor_sync(~0U, sums.y_moment, distance);
  }

  const bool lit =
      in_use && lane == 0 && store_slopes(sums, rule, sensor.layout, number, reference, view.slopes);
  const int lit_here = __syncthreads_count(lit);
  if (threadIdx.x == 0) atomicAdd(&view.state->lit_boxes[blockIdx.y], lit_here);
}

// Loads the gain from both banks, so that no load has to wait for another.
__global__ void command(const __grid_constant__ PassView view) {
  const uint32_t at = thread_number();
  const uint32_t output = at < view.output_count ? at : 0;
  const uint32_t order = view.state->order;
  const uint32_t lit_boxes = view.state->lit_boxes[at % kMaxListEntries];
  const float gains[] = {view.tables[0][view.gain_offset + output],
                         view.tables[1][view.gain_offset + output]};
  const float gain = bank_in(order, kTableBankBit) == 0 ? gains[0] : gains[1];
  const uint32_t bits = __float_as_uint(command_stage(view.carry[output], gain, view.product[output]));
  const bool live = (order & kLiveBit) != 0;
  if (live && at < view.output_count) __stwt(view.host_correction + at, min(bits, kAwaited - 1));
  if (live && at < view.sensor_count) __stwt(view.host_lit_boxes + at, lit_boxes);
}

// Off the clock: returns the slopes, and arranges the next pass. Each kind of sequel is a kernel of its
// own, because a conditional node may not hold one that can launch graphs.
template <Sequel::Kind kKind>
__global__ void conclude(const __grid_constant__ PassView view, int matrix_bank, Sequel sequel) {
  const uint32_t at = thread_number();
  PassState& state = *view.state;
  const uint32_t order = state.order;
  const bool live = (order & kLiveBit) != 0;
  if (live && at < view.slope_count) __stwt(view.host_slopes + at, __float_as_uint(view.slopes[at]));
  if (at < view.sensor_count) state.lit_boxes[at] = 0;
  if (at != 0) return;

  state.relay = 0;
  state.arrivals = 0;
  if (live) state.answered_ticket = order & kTicketBits;
  const bool running = (order & kStopBit) == 0;
  const int next_bank = bank_in(order, kMatrixBankBit);
  if constexpr (kKind == Sequel::Kind::while_node) {
    if (live) return;
    cudaGraphSetConditional(sequel.running, running);
    for (int bank = 0; bank < 2; ++bank)
      cudaGraphSetConditional(sequel.on_bank[bank], running && bank == next_bank);
  } else if constexpr (kKind == Sequel::Kind::tail_launch) {
    if (!running) return;
    const cudaGraphExec_t next =
        next_bank == matrix_bank ? cudaGetCurrentGraphExec() : sequel.graphs[next_bank];
    if (cudaGraphLaunch(next, cudaStreamGraphTailLaunch) != cudaSuccess) __trap();
  }
}

using ConcludeKernel = void (*)(PassView, int, Sequel);
constexpr ConcludeKernel kConcludeKernels[] = {
    conclude<Sequel::Kind::nothing>, conclude<Sequel::Kind::while_node>, conclude<Sequel::Kind::tail_launch>};

}  // namespace

void enqueue_slopes(const PassView& view, int matrix_bank, bool overlap, cudaStream_t stream) {
  size_t words = (view.output_count + 3) / 4;
  size_t lanes = 0;
  for (uint32_t at = 0; at < view.sensor_count; ++at) {
    const SensorView& sensor = view.sensors[at];
    words = std::max<size_t>(words, sensor.frame_words);
    lanes = std::max(lanes, size_t{sensor.box_count} << sensor.lanes_per_box_log2);
  }
  // Every block polls the relay, so a large frame gets larger blocks rather than more of them.
  constexpr size_t kWantedBlocks = 96;
  unsigned pull_threads = kThreads;
  while (pull_threads < kMostPullThreads && words > kWantedBlocks * pull_threads) pull_threads *= 2;

  pull<<<dim3(blocks_for(words, pull_threads), view.sensor_count + 1), pull_threads, 0, stream>>>(
      view, matrix_bank);

  cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(blocks_for(lanes, kThreads), view.sensor_count),
                                  dim3(kThreads),
                                  0,
                                  stream,
                                  &early,
                                  overlap ? 1U : 0U};
  cudaLaunchKernelEx(&config, centroid, view);
}

void enqueue_commands(const PassView& view, int matrix_bank, const Sequel& sequel, cudaStream_t stream) {
  command<<<blocks_for(view.output_count, kThreads), kThreads, 0, stream>>>(view);
  kConcludeKernels[static_cast<int>(
      sequel.kind)]<<<blocks_for(view.slope_count, kThreads), kThreads, 0, stream>>>(view, matrix_bank,
                                                                                     sequel);
}

// What counts is whether the code that runs has the wait in it, whatever the card.
bool kernels_can_overlap() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, centroid);
  return attributes.ptxVersion >= 90;
}

cudaError_t load_kernels() {
  cudaFuncAttributes unused;
  cudaFuncGetAttributes(&unused, pull);
  cudaFuncGetAttributes(&unused, centroid);
  cudaFuncGetAttributes(&unused, command);
  for (const auto kernel : kConcludeKernels) cudaFuncGetAttributes(&unused, kernel);
  return cudaGetLastError();
}

}  // namespace aortc
