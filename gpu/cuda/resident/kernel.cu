// The resident kernel, and its two small roles.
#include "gpu/cuda/resident/kernel.hpp"

#include "gpu/cuda/resident/product_role.cuh"
#include "gpu/cuda/resident/sensor_role.cuh"

namespace aortc::resident {
namespace {

// More than one reader of the doorbell would jam PCIe, and a warp's lanes read it as one.
__device__ void run_dispatcher(const View& view) {
  if (threadIdx.x >= kWarp) return;
  for (Order last{}; (last.bits & kStop) == 0;) {
    __syncwarp();
    const Order order = acquire_order(view.doorbell);
    if (order.attempt == last.attempt && order.bits == last.bits) continue;
    if ((order.bits & kCrash) != 0) __trap();
    for (uint32_t block = threadIdx.x; block < gridDim.x; block += kWarp)
      store_order(&view.mailboxes[block].order, order);
    if ((order.bits & kFinal) != 0 && threadIdx.x == 0)
      store_tagged(view.exchange + view.at.stamps + StampLayout::kOrderSeen, stamp_now(), order.attempt);
    last = order;
  }
}

// Calls use(index, value) for the values of a vector in the exchange, which the block's threads share.
template <class Use>
__device__ bool for_each_value(Attempt& attempt, uint32_t offset, uint32_t count, Use use) {
  constexpr uint32_t kInFlight = 8;
  for (uint32_t first = 0; first < count; first += kInFlight * kBlockThreads) {
    float values[kInFlight];
    if (!attempt.await_values(offset, count, first + threadIdx.x, kBlockThreads, values)) return false;
#pragma unroll
    for (uint32_t at = 0; at < kInFlight; ++at) {
      const uint32_t index = first + at * kBlockThreads + threadIdx.x;
      if (index < count) use(index, values[at]);
    }
  }
  return true;
}

__device__ bool report_lit_boxes(const View& view, Attempt& attempt) {
  __shared__ uint32_t lit_boxes[kMaxListEntries];
  if (threadIdx.x < kMaxListEntries) lit_boxes[threadIdx.x] = 0;
  __syncthreads();
  bool valid = true;
  for (uint32_t at = 0; valid && at < view.sensor_count; ++at) {
    const SensorPlace& sensor = view.sensors[at];
    const float min_flux =
        reinterpret_cast<const SensorRule*>(attempt.tables() + sensor.view.rule_offset)->min_flux;
    uint32_t lit = 0;
    valid = attempt.await_release(sensor.part.first_need) &&
            for_each_value(attempt, view.at.flux + sensor.view.first_flux, sensor.fluxes,
                           [&](uint32_t, float flux) { lit += is_lit(flux, min_flux) ? 1 : 0; });
    lit = __reduce_add_sync(~0U, lit);
    if (threadIdx.x % kWarp == 0) atomicAdd(&lit_boxes[at], lit);
  }
  if (__syncthreads_and(valid && attempt.await_final()) == 0) return false;
  if (threadIdx.x < view.sensor_count) __stwt(view.replies.lit_boxes + threadIdx.x, lit_boxes[threadIdx.x]);
  return true;
}

// The products come first: waiting for them keeps the rest off the bus until the correction has left.
__device__ void run_reporter(const View& view, bool lone_sensor) {
  for (Attempt attempt(view, lone_sensor); attempt.begin_next();) {
    if (const SidePlace* side = attempt.side()) {
      attempt.relay(side->host.vector, 0, side->part.columns, side->part.first_column);
      continue;
    }
    const auto report = [&](uint32_t offset, uint32_t count, uint32_t* host) {
      return for_each_value(attempt, offset, count,
                            [&](uint32_t at, float value) { send(host + at, value); });
    };
    if (!report_lit_boxes(view, attempt)) continue;
    if (report(view.at.products, view.products.rows, view.replies.products) &&
        report(view.at.slopes, view.slope_count, view.replies.slopes) &&
        report(view.at.flux, view.flux_count, view.replies.flux)) {
      report(view.at.stamps, view.stamps().count(), view.replies.stamps);
    }
  }
}

template <bool kLoneSensor>
__global__ void __launch_bounds__(kBlockThreads, 1) resident_kernel(const __grid_constant__ View view) {
  const uint32_t first_product_block = kFirstSensorBlock + view.sensor_blocks;
  if (blockIdx.x == kDispatcherBlock) {
    run_dispatcher(view);
  } else if (blockIdx.x == kReporterBlock) {
    run_reporter(view, kLoneSensor);
  } else if (blockIdx.x < first_product_block) {
    run_sensor_block<kLoneSensor>(view, blockIdx.x - kFirstSensorBlock);
  } else if (view.sensors[0].part.half) {
    ProductBlock<true, kLoneSensor>(view, blockIdx.x - first_product_block).run();
  } else {
    ProductBlock<false, kLoneSensor>(view, blockIdx.x - first_product_block).run();
  }
}

}  // namespace

// A cooperative launch, because blocks wait for one another and so must all run at once.
cudaError_t launch_kernel(const View& view, uint32_t blocks, size_t shared_bytes, cudaStream_t stream) {
  const auto kernel = view.sensor_count == 1 ? resident_kernel<true> : resident_kernel<false>;
  const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                 static_cast<int>(shared_bytes));
  void* arguments[] = {const_cast<View*>(&view)};
  return error != cudaSuccess ? error
                              : cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(kernel), blocks,
                                                            kBlockThreads, arguments, shared_bytes, stream);
}

}  // namespace aortc::resident
