#include "gpu/cuda/graph/kernels.hpp"

#include <algorithm>
#include <cuda/atomic>

#include "gpu/cuda/common/acquire_order.cuh"
#include "gpu/cuda/common/sensing.cuh"
#include "gpu/cuda/graph/kernel_helpers.cuh"

namespace aortc {
namespace {

constexpr uint32_t kRelayedBit = 1U << 30;
constexpr uint32_t kLiveBit = 1U << 31;  // this pass has not been left so far
constexpr unsigned kMostPullThreads = 1024;

using DeviceWord = cuda::atomic_ref<uint32_t, cuda::thread_scope_device>;

constexpr uint32_t words_for(uint32_t floats) { return (floats + 3) / 4; }

__device__ bool leaves_this_pass(uint32_t order, int matrix_bank) {
  return (order & kStopBit) != 0 || bank_in(order, kMatrixBankBit) != matrix_bank;
}

__device__ bool releases(uint32_t order, uint32_t band) {
  return (order & kFinalBit) != 0 || (order & kReleasedBands) > band * kReleasedBand;
}

// Acquires the band's rows, the carry and the feedback, which the host released with the doorbell.
__device__ uint32_t poll_host(const PassView& view, uint32_t band, int matrix_bank) {
  PassState& state = *view.state;
  if (band > 0) {
    const uint32_t before = state.bands[band - 1].order;
    if ((before & kLiveBit) == 0 || releases(before, band)) return before;
  }
  const uint32_t attempt = band > 0 ? state.attempt : state.answered_attempt;
  while (true) {
    const Order order = acquire_order(view.doorbell);
    if (leaves_this_pass(order.bits, matrix_bank) || (band > 0 && order.attempt != attempt))
      return order.bits;
    if ((band == 0 && order.attempt == attempt) || !releases(order.bits, band)) continue;
    if ((order.bits & kInPlaceBit) != 0) state.frame_in_place = reinterpret_cast<const void*>(order.detail);
    state.attempt = order.attempt;
    state.ends_ns[StampLayout::kOrderSeen] = clock_ns();
    return order.bits | kLiveBit;
  }
}

// More than one reader of the doorbell would jam PCIe. The first block to arrive takes the job, so that
// no block ever waits for one that has not been scheduled.
__device__ uint32_t await_order(const PassView& view, uint32_t band, int matrix_bank) {
  BandState& state = view.state->bands[band];
  const DeviceWord relay(state.relay);
  uint32_t order = 0;
  if (atomicAdd(&state.arrivals, 1) == 0) {
    order = poll_host(view, band, matrix_bank) | kRelayedBit;
    if ((order & kCrashBit) != 0) __trap();
    relay.store(order, cuda::memory_order_release);  // passes the host's release on to the other blocks
    state.order = order;
  }
  while (order == 0) order = relay.load(cuda::memory_order_acquire);
  return order;
}

// The words of the carry come first, and then those of the feedback.
__device__ void fetch_control_word(const PassView& view, uint32_t word) {
  const uint32_t carry_words = words_for(view.output_count);
  if (word < carry_words) {
    reinterpret_cast<uint4*>(view.carry)[word] =
        __ldcv(reinterpret_cast<const uint4*>(view.host_carry) + word);
    return;
  }
  // Slopes follow the feedback directly, so its last word may not be written whole.
  const uint32_t first = 4 * (word - carry_words);
  const float4 fetched = __ldcv(reinterpret_cast<const float4*>(view.host_feedback + first));
  const float values[] = {fetched.x, fetched.y, fetched.z, fetched.w};
#pragma unroll
  for (uint32_t at = 0; at < 4; ++at) {
    if (first + at < view.feedback_count) view.columns[first + at] = values[at];
  }
}

constexpr uint32_t control_words(const PassView& view, const BandView& band) {
  return band.number == 0 ? words_for(view.output_count) + words_for(view.feedback_count) : 0;
}

constexpr uint32_t words_in_row(const PassView& view, const BandView& band, uint32_t row) {
  return row == view.sensor_count ? control_words(view, band)
                                  : band.sensors[row].end_word - band.sensors[row].first_word;
}

// Waits until its band is released, then fetches 16 bytes a thread over PCIe. Each row of blocks calibrates
// one sensor's pixels, and the last row fetches the carry and the feedback.
__global__ void __launch_bounds__(kMostPullThreads)
    pull(const __grid_constant__ PassView view, const __grid_constant__ BandView band, int matrix_bank) {
  const uint32_t words = words_in_row(view, band, blockIdx.y);
  // Even a band with nothing to fetch must wait for its order.
  if (blockIdx.x * blockDim.x >= words && blockIdx.x + blockIdx.y > 0) return;
  admit_next_kernel();

  __shared__ uint32_t order;
  if (threadIdx.x == 0) order = await_order(view, band.number, matrix_bank);
  __syncthreads();
  if ((order & kLiveBit) == 0 || thread_number() >= words) return;

  if (blockIdx.y == view.sensor_count) return fetch_control_word(view, thread_number());
  if (!is_present(order, blockIdx.y)) return;
  const SensorBand& sensor = band.sensors[blockIdx.y];
  const void* frame = (order & kInPlaceBit) != 0 ? view.state->frame_in_place : sensor.frame;
  const uint32_t word = sensor.first_word + thread_number();
  with_value_type(sensor.dtype, [&](auto zero) {
    FrameWord<decltype(zero)> fetched;
    fetched.load(sensor, frame, tables_of(view, order), word);
    fetched.store_in_image(sensor, word);
  });
}

// Loads the gain and limit from both banks, so that no load has to wait for another.
template <bool kModal>
__global__ void command(const __grid_constant__ PassView view) {
  const uint32_t at = thread_number();
  const uint32_t output = at < view.output_count ? at : 0;
  const uint32_t order = last_order(view);
  const uint32_t lit_boxes = view.state->lit_boxes[at % kMaxListEntries];
  const auto from_table = [&](uint32_t offset) {
    const float values[] = {view.tables[0][offset + output], view.tables[1][offset + output]};
    return bank_in(order, kTableBankBit) == 0 ? values[0] : values[1];
  };
  const float value = command_stage(view.carry[output], from_table(view.offsets.gain), view.products[output],
                                    from_table(view.offsets.limit));
  const bool live = (order & kLiveBit) != 0;
  if constexpr (kModal) {
    if (at < view.output_count) view.modes[at] = value;
  } else {
    if (live && at < view.output_count) send(view.replies.correction + at, value);
  }
  if (live && at < view.sensor_count) __stwt(view.replies.lit_boxes + at, lit_boxes);
  // The command stage itself takes less than a tick of the clock.
  if (at == 0) view.state->ends_ns[StampLayout().multiplied()] = clock_ns();
}

// Sends what modes_to_commands made of the modes.
__global__ void deliver(const __grid_constant__ PassView view) {
  const uint32_t at = thread_number();
  const float value = view.mapped[at < view.mapped_count ? at : 0];
  const bool live = (last_order(view) & kLiveBit) != 0;
  if (live && at < view.mapped_count) send(view.replies.correction + at, value);
  if (at == 0) view.state->ends_ns[StampLayout().commanded()] = clock_ns();
}

// Runs after the command has left. It returns the slopes, flux, products and stamps, and arranges the next
// pass. Each kind of NextPass has a kernel of its own, because a conditional node may not hold one that can
// launch graphs.
template <NextPass::Kind kKind>
__global__ void conclude(const __grid_constant__ PassView view, int matrix_bank, NextPass next_pass) {
  const uint32_t at = thread_number();
  PassState& state = *view.state;
  const uint32_t order = last_order(view);
  const bool live = (order & kLiveBit) != 0;
  if (live && at < view.slope_count) send(view.replies.slopes + at, view.columns[view.slope_places[at]]);
  if (live && at < view.flux_count) send(view.replies.flux + at, view.flux[at]);
  if (live && at < view.row_count) send(view.replies.products + at, view.products[at]);
  if (live && at < StampLayout().count()) {
    // A kernel that is left out stamps nothing.
    __stwt(view.replies.stamps + at,
           stamp_of(max(state.ends_ns[at], state.ends_ns[StampLayout::kOrderSeen])));
  }
  if (at < view.sensor_count) state.lit_boxes[at] = 0;
  if (at <= view.last_band) state.bands[at].relay = state.bands[at].arrivals = 0;
  if (at != 0) return;

  if (live) state.answered_attempt = state.attempt;
  const bool running = (order & kStopBit) == 0;
  const int next_bank = bank_in(order, kMatrixBankBit);
  if constexpr (kKind == NextPass::Kind::while_node) {
    if (live) return;
    cudaGraphSetConditional(next_pass.running, running);
    for (int bank = 0; bank < 2; ++bank)
      cudaGraphSetConditional(next_pass.on_bank[bank], running && bank == next_bank);
  } else if constexpr (kKind == NextPass::Kind::tail_launch) {
    if (!running) return;
    const cudaGraphExec_t next =
        next_bank == matrix_bank ? cudaGetCurrentGraphExec() : next_pass.graphs[next_bank];
    if (cudaGraphLaunch(next, cudaStreamGraphTailLaunch) != cudaSuccess) __trap();
  }
}

// False once the host has gone on without asking for this side product.
__device__ bool await_side_request(const PassView& view, const SideView& side) {
  if ((last_order(view) & kLiveBit) == 0) return false;
  while (true) {
    // Acquires the vector.
    const Order asked = acquire_order(view.doorbell);
    if ((asked.bits & kSidesOpenBit) == 0 || asked.attempt != view.state->attempt) return false;
    if ((asked.bits & kSideAskedBit) != 0 && asked.bits % kReleasedBand >= side.bit)
      return (asked.bits & side.bit) != 0;
  }
}

// One block.
__global__ void __launch_bounds__(kMostPullThreads)
    receive(const __grid_constant__ PassView view, const __grid_constant__ SideView side) {
  __shared__ bool asked;
  if (threadIdx.x == 0) view.state->side_asked = asked = await_side_request(view, side);
  __syncthreads();
  for (uint32_t word = threadIdx.x; asked && word < words_for(side.host.columns); word += blockDim.x)
    reinterpret_cast<uint4*>(side.vector)[word] =
        __ldcv(reinterpret_cast<const uint4*>(side.host.vector) + word);
}

__global__ void answer(const __grid_constant__ PassView view, const __grid_constant__ SideView side) {
  const uint32_t at = thread_number();
  if (view.state->side_asked && at < side.host.rows) send(side.host.result + at, side.result[at]);
}

using ConcludeKernel = void (*)(PassView, int, NextPass);
constexpr ConcludeKernel kConcludeKernels[] = {conclude<NextPass::Kind::nothing>,
                                               conclude<NextPass::Kind::while_node>,
                                               conclude<NextPass::Kind::tail_launch>};

}  // namespace

void enqueue_pull(const PassView& view, const BandView& band, int matrix_bank, cudaStream_t stream) {
  size_t words = 0;
  for (uint32_t row = 0; row <= view.sensor_count; ++row)
    words = std::max<size_t>(words, words_in_row(view, band, row));
  // Every block polls the relay, so a large frame gets larger blocks rather than more of them. Beside
  // a product, a few large blocks also leave most multiprocessors to cuBLAS.
  const size_t wanted_blocks = view.last_band > 0 ? 16 : 96;
  unsigned threads = kThreads;
  while (threads < kMostPullThreads && words > wanted_blocks * threads) threads *= 2;
  pull<<<dim3(blocks_for(words, threads), view.sensor_count + 1), threads, 0, stream>>>(view, band,
                                                                                        matrix_bank);
}

void enqueue_command(const PassView& view, cudaStream_t stream) {
  const auto kernel = view.mapped_count > 0 ? command<true> : command<false>;
  kernel<<<blocks_for(view.output_count, kThreads), kThreads, 0, stream>>>(view);
}

void enqueue_deliver(const PassView& view, cudaStream_t stream) {
  deliver<<<blocks_for(view.mapped_count, kThreads), kThreads, 0, stream>>>(view);
}

void enqueue_conclude(const PassView& view, int matrix_bank, const NextPass& next_pass, cudaStream_t stream) {
  const ConcludeKernel kernel = kConcludeKernels[static_cast<int>(next_pass.kind)];
  const unsigned blocks = blocks_for(std::max({view.slope_count, view.flux_count, view.row_count}), kThreads);
  kernel<<<blocks, kThreads, 0, stream>>>(view, matrix_bank, next_pass);
}

void enqueue_receive(const PassView& view, const SideView& side, cudaStream_t stream) {
  receive<<<1, kMostPullThreads, 0, stream>>>(view, side);
}

void enqueue_answer(const PassView& view, const SideView& side, cudaStream_t stream) {
  answer<<<blocks_for(side.host.rows, kThreads), kThreads, 0, stream>>>(view, side);
}

cudaError_t load_kernels() {
  cudaFuncAttributes unused;
  cudaFuncGetAttributes(&unused, pull);
  cudaFuncGetAttributes(&unused, command<false>);
  cudaFuncGetAttributes(&unused, command<true>);
  cudaFuncGetAttributes(&unused, deliver);
  cudaFuncGetAttributes(&unused, receive);
  cudaFuncGetAttributes(&unused, answer);
  for (const auto kernel : kConcludeKernels) cudaFuncGetAttributes(&unused, kernel);
  return cudaGetLastError();
}

}  // namespace aortc
