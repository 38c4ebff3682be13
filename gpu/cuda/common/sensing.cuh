// The device code that fetches a frame from host memory and turns it into slopes, for both GPU engines.
#pragma once

#include "gpu/plan/sensor_view.hpp"
#include "gpu/plan/words.hpp"
#include "pipeline/sensor/point_arithmetic.hpp"
#include "pipeline/sensor/spot_arithmetic.hpp"

namespace aortc {

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T at[kCount];
};

// 16 bytes of a frame and their calibration. Loading is apart from use, so that several can be in flight.
template <class Raw>
struct FrameWord {
  static constexpr int kPixels = kWordBytes / sizeof(Raw);
  using Floats = Pack<float, kPixels>;

  uint4 bits;
  Floats dark, flat;

  __device__ void load(const SensorView& sensor, const void* frame, const float* tables, uint32_t word) {
    dark = reinterpret_cast<const Floats*>(tables + sensor.dark_offset)[word];
    flat = reinterpret_cast<const Floats*>(tables + sensor.flat_offset)[word];
    bits = __ldcv(static_cast<const uint4*>(frame) + word);
  }

  __device__ Floats calibrated() const {
    Pack<Raw, kPixels> raw;
    memcpy(&raw, &bits, sizeof bits);
    Floats pixels;
#pragma unroll
    for (int at = 0; at < kPixels; ++at)
      pixels.at[at] = calibrated_pixel(static_cast<float>(raw.at[at]), dark.at[at], flat.at[at]);
    return pixels;
  }

  __device__ void store_in_image(const SensorView& sensor, uint32_t word) const {
    const Floats pixels = calibrated();
    if (sensor.places == nullptr) {
      reinterpret_cast<Floats*>(sensor.pixels)[word] = pixels;
      return;
    }
    const auto places = reinterpret_cast<const Pack<uint32_t, kPixels>*>(sensor.places)[word];
#pragma unroll
    for (int at = 0; at < kPixels; ++at) sensor.pixels[places.at[at]] = pixels.at[at];
  }
};

// Sums over each group of `lanes` neighbours, which all get the same bits. The whole warp must call it.
__device__ inline float sum_of_lanes(float value, int lanes) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

// Sums over a block of kBlock threads, all of which must call it and get the same bits.
template <unsigned kBlock>
__device__ float sum_of_block(float value) {
  __shared__ float warp_sums[kWarp];
  const float warp_sum = sum_of_lanes(value, kWarp);
  const unsigned lane = threadIdx.x % kWarp;
  __syncthreads();  // an earlier call has read its sums
  if (lane == 0) warp_sums[threadIdx.x / kWarp] = warp_sum;
  __syncthreads();
  return sum_of_lanes(lane < kBlock / kWarp ? warp_sums[lane] : 0, kWarp);
}

// The device's Walker: see spot_arithmetic.hpp. A few neighbouring lanes share a box, a column apiece.
struct LaneWalker {
  int width, height, lane, lanes;

  // Rows go in batches so that their loads are in flight together. A load of 0 weighs nothing, since no
  // threshold is negative.
  template <class Load, class Weigh>
  __device__ BoxSums moments(Load load, Weigh weigh) const {
    constexpr int kBatch = 12;
    BoxSums sums{};
#pragma unroll 1
    for (int x = lane; x < width; x += lanes) {
      float flux = 0;
      float y_moment = 0;
#pragma unroll 1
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

// The centre of gravity above a threshold that is known before the pixels are.
__device__ inline Spot plain_centre(const LaneWalker& walker, const BoxInput& box, Threshold threshold) {
  return centre_of(walker.moments([&](int x, int y) { return box.pixel(x, y); },
                                  [&](float pixel) { return pixel_weight(pixel, threshold); }));
}

__device__ inline PointInput point_input(const SensorView& sensor) {
  PointInput input{sensor.type, sensor.per_pixel, sensor.pixels, sensor.indices, sensor.point_count, {}};
  if (sensor.type == SensorType::pyramid) {
#pragma unroll
    for (int pupil = 0; pupil < 4; ++pupil)
      input.corners[pupil] = corner_of(sensor.boxes[pupil], sensor.width);
  }
  return input;
}

// Every block sums all the light for itself, in the same order, which spares them an exchange.
template <unsigned kBlock>
__device__ float shared_flux(const PointInput& input) {
  float light = 0;
  if (input.shares_light()) {
    // In short runs, so that rounding does not build up, and a run's loads are in flight together.
    constexpr uint32_t kRun = 8;
    for (uint32_t first = threadIdx.x; first < input.count; first += kRun * kBlock) {
      float lights[kRun];
#pragma unroll
      for (uint32_t at = 0; at < kRun; ++at)
        lights[at] = input.light_at(min(first + at * kBlock, input.count - 1));
      float run = 0;
#pragma unroll
      for (uint32_t at = 0; at < kRun; ++at) run += first + at * kBlock < input.count ? lights[at] : 0;
      light += run;
    }
    light = sum_of_block<kBlock>(light);
  }
  return input.shared_flux(light);
}

}  // namespace aortc
