// From calibrated pixels to slopes, with a row of blocks for each sensor. An idle pass reworks old pixels.
#include "gpu/cuda/kernel_helpers.hpp"
#include "pipeline/sensor/point_arithmetic.hpp"
#include "pipeline/sensor/spot_arithmetic.hpp"

namespace aortc {
namespace {

constexpr int kWarp = 32;
constexpr unsigned kPointThreads = kWarp * kWarp;
constexpr unsigned kMostPointBlocks = 16;

__device__ void prefetch(const float* value) { asm volatile("prefetch.L1 [%0];" : : "l"(value)); }

// Over each `lanes` neighbours, who all get the same bits. The whole warp must call it.
__device__ float sum_of_lanes(float value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

__device__ SlopeTarget target_of(const PassView& view, const SensorView& sensor, const float* tables) {
  return {sensor.layout, tables + view.reference_offset, view.columns, view.flux + sensor.first_flux};
}

// The device's Walker: see spot_arithmetic.hpp. A few neighbouring lanes share a box, a column apiece.
struct LaneWalker {
  int width, height, lane, lanes;

  // Rows go in batches so that their loads are in flight together. A load of 0 must weigh nothing.
  template <class Load, class Weigh>
  __device__ BoxSums moments(Load load, Weigh weigh) const {
    constexpr int kBatch = 12;
    BoxSums sums{};
    for (int x = lane; x < width; x += lanes) {
      float flux = 0;
      float y_moment = 0;
      for (int top = 0; top < height; top += kBatch) {
        float loaded[kBatch];
#pragma unroll
        for (int y = 0; y < kBatch; ++y) loaded[y] = top + y < height ? load(x, top + y) : 0;
#pragma unroll
        for (int y = 0; y < kBatch; ++y) {
          const float weight = weigh(loaded[y]);
          flux += weight;
          y_moment += weight * from_middle(top + y, height);
        }
      }
      sums.flux += flux;
      sums.x_moment += flux * from_middle(x, width);
      sums.y_moment += y_moment;
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      sums.flux += __shfl_xor_sync(~0U, sums.flux, distance);
      sums.x_moment += __shfl_xor_sync(~0U, sums.x_moment, distance);
      sums.y_moment += __shfl_xor_sync(~0U, sums.y_moment, distance);
    }
    return sums;
  }

  template <class Term>
  __device__ BoxSums moments(Term term) const {
    return moments(term, [](float weight) { return weight; });
  }

  template <class Term>
  __device__ float sum(Term term) const {
    float total = 0;
    for (int x = lane; x < width; x += lanes) {
      float column = 0;
      for (int y = 0; y < height; ++y) column += term(x, y);
      total += column;
    }
    return sum_of_lanes(total, lanes);
  }

  template <class Term>
  __device__ float peak(Term term) const {
    float most = 0;
    for (int x = lane; x < width; x += lanes) {
      for (int y = 0; y < height; ++y) most = fmaxf(most, term(x, y));
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      most = fmaxf(most, __shfl_xor_sync(~0U, most, distance));
    return most;
  }
};

// Lanes beyond the last box walk an empty one, so that every warp stays whole for the shuffles.
template <bool kOnlyCog>
__global__ void centroid(const __grid_constant__ PassView view, const __grid_constant__ SensorViews sensors) {
  const SensorView& sensor = sensors.at[blockIdx.y];
  const int lanes = 1 << sensor.lanes_per_box_log2;
  const int lane = threadIdx.x & (lanes - 1);
  const uint32_t number = thread_number() >> sensor.lanes_per_box_log2;
  const bool in_use = number < sensor.box_count;
  const Box box = in_use ? sensor.boxes[number] : Box{};
  const uint32_t image_start = !kOnlyCog && in_use && sensor.indices != nullptr ? sensor.indices[number] : 0;
  await_previous_kernel();
  const uint32_t order = view.state->order;
  const float* tables = tables_of(view, order);
  const auto rule = *reinterpret_cast<const SensorRule*>(tables + sensor.rule_offset);
  const BoxRule own = reinterpret_cast<const BoxRule*>(tables + sensor.box_rules_offset)[in_use ? number : 0];
  const SlopeTarget target = target_of(view, sensor, tables);
  if (in_use) {
    prefetch(target.reference + sensor.layout.first_x + number * sensor.layout.stride);
    prefetch(target.reference + sensor.layout.first_y + number * sensor.layout.stride);
  }

  const LaneWalker walker{box.width, box.height, lane, lanes};
  const BoxInput input{sensor.pixels + corner_of(box, sensor.width), static_cast<int>(sensor.width),
                       box.width, box.height, tables + sensor.images_offset + image_start};
  Spot spot{};
  if constexpr (kOnlyCog) {
    // The usual case is summed first, so that its pixels are fetched together with the rule and not after it.
    spot = centre_of(
        walker.moments([&](int x, int y) { return input.pixel(x, y); },
                       [&](float pixel) { return pixel_weight(pixel, threshold_at(own.threshold, rule)); }));
    if (rule.peak_fraction > 0) spot = locate_spot(walker, input, CentroidMethod::cog, rule, own.threshold);
  } else {
    spot = locate_spot(walker, input, sensor.method, rule, own.threshold);
  }
  if (!is_present(order, blockIdx.y)) spot.flux = 0;

  const bool lit = in_use && lane == 0 && store_spot(spot, rule.min_flux, own.slope_weight, number, target);
  const int lit_here = __syncthreads_count(lit);
  if (threadIdx.x == 0) atomicAdd(&view.state->lit_boxes[blockIdx.y], lit_here);
}

// Over a block of kPointThreads, all of which must call it and get the same bits.
__device__ float sum_of_block(float value) {
  __shared__ float warp_sums[kWarp];
  const float warp_sum = sum_of_lanes(value, kWarp);
  __syncthreads();  // an earlier call has read its sums
  if (threadIdx.x % kWarp == 0) warp_sums[threadIdx.x / kWarp] = warp_sum;
  __syncthreads();
  return sum_of_lanes(warp_sums[threadIdx.x % kWarp], kWarp);
}

// Every block sums all the light for itself, in the same order, which spares a second kernel.
__global__ void __launch_bounds__(kPointThreads)
    measure_points(const __grid_constant__ PassView view, const __grid_constant__ SensorViews sensors) {
  const SensorView& sensor = sensors.at[blockIdx.y];
  PointInput input{sensor.type, sensor.per_pixel, sensor.pixels, sensor.indices, sensor.point_count, {}};
  if (sensor.type == SensorType::pyramid) {
#pragma unroll
    for (int pupil = 0; pupil < 4; ++pupil)
      input.corners[pupil] = corner_of(sensor.boxes[pupil], sensor.width);
  }
  await_previous_kernel();
  if (blockIdx.x * kPointThreads >= input.count) return;
  const uint32_t order = view.state->order;
  const float* tables = tables_of(view, order);
  const float min_flux = reinterpret_cast<const SensorRule*>(tables + sensor.rule_offset)->min_flux;

  float light = 0;
  if (input.shares_light()) {
#pragma unroll 4
    for (uint32_t point = threadIdx.x; point < input.count; point += kPointThreads)
      light += input.light_at(point);
    light = sum_of_block(light);
  }
  const float flux = input.shared_flux(light);
  const SlopeTarget target = target_of(view, sensor, tables);
  float lit = 0;  // small whole numbers, which float32 adds exactly
  for (uint32_t point = thread_number(); point < input.count; point += gridDim.x * kPointThreads) {
    lit += store_point(input, point, flux, is_present(order, blockIdx.y), min_flux, target) ? 1.0F : 0.0F;
  }
  lit = sum_of_block(lit);
  if (threadIdx.x == 0) atomicAdd(&view.state->lit_boxes[blockIdx.y], static_cast<uint32_t>(lit));
}

using SensorKernel = void (*)(PassView, SensorViews);

}  // namespace

void enqueue_slopes(const PassView& view, const SensorViews& sensors, bool overlap, cudaStream_t stream) {
  size_t lanes = 0;
  uint32_t points = 0;
  bool only_cog = true;
  for (uint32_t at = 0; at < view.sensor_count; ++at) {
    const SensorView& sensor = sensors.at[at];
    lanes = std::max(lanes, size_t{sensor.box_count} << sensor.lanes_per_box_log2);
    points = std::max(points, sensor.point_count);
    only_cog = only_cog && sensor.method == CentroidMethod::cog;
  }

  const auto launch = [&](SensorKernel kernel, unsigned blocks, unsigned threads) {
    cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{
        dim3(blocks, view.sensor_count), dim3(threads), 0, stream, &early, overlap ? 1U : 0U};
    cudaLaunchKernelEx(&config, kernel, view, sensors);
    overlap = false;  // only the pull kernel admits its successor early
  };
  if (lanes > 0) launch(only_cog ? centroid<true> : centroid<false>, blocks_for(lanes, kThreads), kThreads);
  if (points > 0)
    launch(measure_points, std::min(blocks_for(points, kPointThreads), kMostPointBlocks), kPointThreads);
}

// What counts is whether the code that runs has the wait in it, whatever the card.
bool kernels_can_overlap() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, centroid<true>);
  return attributes.ptxVersion >= 90;
}

cudaError_t load_sensor_kernels() {
  cudaFuncAttributes unused;
  for (const SensorKernel kernel : {centroid<true>, centroid<false>, measure_points})
    cudaFuncGetAttributes(&unused, kernel);
  return cudaGetLastError();
}

}  // namespace aortc
