// From calibrated pixels to slopes, with a row of blocks for each sensor. An idle pass reworks old pixels.
#include "gpu/cuda/common/sensing.cuh"
#include "gpu/cuda/graph/kernel_helpers.cuh"
#include "gpu/plan/box_groups.hpp"

namespace aortc {
namespace {

constexpr unsigned kPointThreads = kWarp * kWarp;
constexpr unsigned kMostPointBlocks = 16;

__device__ void report_block(const PassView& view, uint32_t lit) {
  if (threadIdx.x != 0) return;
  atomicAdd(&view.state->lit_boxes[blockIdx.y], lit);
  atomicMax(&view.state->ends_ns[StampLayout().measured()], clock_ns());
}

// Lanes without a box walk an empty one, so that every warp stays whole for the shuffles.
template <bool kOnlyCog>
__global__ void centroid(const __grid_constant__ PassView view, const __grid_constant__ BandView band) {
  const SensorBand& sensor = band.sensors[blockIdx.y];
  const int lanes = 1 << sensor.lanes_per_box_log2;
  const int lane = threadIdx.x & (lanes - 1);
  const uint32_t slot = thread_number() >> sensor.lanes_per_box_log2;
  const uint32_t number = slot < sensor.slot_count ? sensor.slots[slot] : kNoBox;
  const bool in_use = number != kNoBox;
  const Box box = in_use ? sensor.boxes[number] : Box{};
  const uint32_t image_start = !kOnlyCog && in_use && sensor.indices != nullptr ? sensor.indices[number] : 0;
  const uint32_t x = sensor.layout.first_x + number * sensor.layout.stride;
  const uint32_t y = sensor.layout.first_y + number * sensor.layout.stride;
  const uint32_t place = in_use ? view.slope_places[x] : 0;
  await_previous_kernel();
  if (leads_grid()) view.state->ends_ns[StampLayout().fetched()] = clock_ns();
  const uint32_t order = view.state->bands[band.number].order;
  const float* tables = tables_of(view, order);
  const auto rule = *reinterpret_cast<const SensorRule*>(tables + sensor.rule_offset);
  const BoxRule own = reinterpret_cast<const BoxRule*>(tables + sensor.box_rules_offset)[in_use ? number : 0];
  const float reference[] = {in_use ? tables[view.offsets.reference + x] : 0,
                             in_use ? tables[view.offsets.reference + y] : 0};

  const LaneWalker walker{box.width, box.height, lane, lanes};
  const BoxInput input{sensor.pixels + corner_of(box, sensor.width), static_cast<int>(sensor.width),
                       box.width, box.height, tables + sensor.images_offset + image_start};
  Spot spot{};
  if constexpr (kOnlyCog) {
    // The usual case is summed first, so that its pixels are fetched together with the rule and not after it.
    spot = plain_centre(walker, input, threshold_at(own.threshold, rule));
    if (rule.peak_fraction > 0) spot = locate_spot(walker, input, CentroidMethod::cog, rule, own.threshold);
  } else {
    spot = locate_spot(walker, input, sensor.method, rule, own.threshold);
  }
  if (!is_present(order, blockIdx.y)) spot.flux = 0;

  const bool lit =
      in_use && lane == 0 &&
      store_spot(spot, rule.min_flux, own.slope_weight, 0,
                 {{0, 1, 0}, reference, view.columns + place, view.flux + sensor.first_flux + number});
  const int lit_here = __syncthreads_count(lit);
  report_block(view, lit_here);
}

__global__ void __launch_bounds__(kPointThreads)
    measure_points(const __grid_constant__ PassView view, const __grid_constant__ BandView band) {
  const SensorBand& sensor = band.sensors[blockIdx.y];
  const PointInput input = point_input(sensor);
  await_previous_kernel();
  if (leads_grid() && !band.has_boxes) view.state->ends_ns[StampLayout().fetched()] = clock_ns();
  if (blockIdx.x * kPointThreads >= input.count) return;
  const uint32_t order = view.state->bands[band.number].order;
  const float* tables = tables_of(view, order);
  const float min_flux = reinterpret_cast<const SensorRule*>(tables + sensor.rule_offset)->min_flux;

  const float flux = shared_flux<kPointThreads>(input);
  const uint32_t first = sensor.layout.first_x;
  const SlopeTarget target{{0, sensor.layout.first_y - first, sensor.layout.stride},
                           tables + view.offsets.reference + first,
                           view.columns + view.slope_places[first],
                           view.flux + sensor.first_flux};
  float lit = 0;  // small whole numbers, which float32 adds exactly
  for (uint32_t point = thread_number(); point < input.count; point += gridDim.x * kPointThreads) {
    lit += store_point(input, point, flux, is_present(order, blockIdx.y), min_flux, target) ? 1.0F : 0.0F;
  }
  report_block(view, static_cast<uint32_t>(sum_of_block<kPointThreads>(lit)));
}

using SensorKernel = void (*)(PassView, BandView);

}  // namespace

void enqueue_slopes(const PassView& view, const BandView& band, bool overlap, cudaStream_t stream) {
  size_t lanes = 0;
  uint32_t points = 0;
  bool only_cog = true;
  for (uint32_t at = 0; at < view.sensor_count; ++at) {
    const SensorBand& sensor = band.sensors[at];
    lanes = std::max(lanes, size_t{sensor.slot_count} << sensor.lanes_per_box_log2);
    points = std::max(points, sensor.point_count);
    only_cog = only_cog && sensor.method == CentroidMethod::cog;
  }

  const auto launch = [&](SensorKernel kernel, unsigned blocks, unsigned threads) {
    cudaLaunchAttribute early{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{
        dim3(blocks, view.sensor_count), dim3(threads), 0, stream, &early, overlap ? 1U : 0U};
    cudaLaunchKernelEx(&config, kernel, view, band);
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
