#include "pipeline/cpu/cpu_kernels.hpp"

#include "pipeline/cpu/strip_walker.hpp"
#include "pipeline/sensor/spot_arithmetic.hpp"

// Highway includes this file again for each instruction set. Scalable vectors cannot be array elements.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cpu/cpu_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aortc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

static_assert(kStripColumns <= kSparePixels);

HWY_INLINE float strip_total(const float* columns) {
  const hn::CappedTag<float, kStripColumns> tag;
  auto total = hn::Zero(tag);
  for (size_t at = 0; at < kStripColumns; at += hn::Lanes(tag)) {
    total = hn::Add(total, hn::LoadU(tag, columns + at));
  }
  return hn::GetLane(hn::SumOfLanes(tag, total));
}

// Left to the vectoriser, narrow pixels would make the whole column loop use narrow vectors.
template <class Raw>
HWY_INLINE void convert_strip(const Raw* pixels, float* columns) {
  if constexpr (sizeof(Raw) < sizeof(float)) {
    const hn::CappedTag<float, kStripColumns> tag;
    const hn::Rebind<Raw, decltype(tag)> narrow;
    const hn::Rebind<int32_t, decltype(tag)> wide;
    for (size_t at = 0; at < kStripColumns; at += hn::Lanes(tag)) {
      hn::StoreU(hn::ConvertTo(tag, hn::PromoteTo(wide, hn::LoadU(narrow, pixels + at))), tag, columns + at);
    }
  } else {
#pragma omp simd simdlen(kStripColumns)
    for (int x = 0; x < kStripColumns; ++x) columns[x] = static_cast<float>(pixels[x]);
  }
}

// The column loops are left to the compiler's vectoriser, so that they can call the shared arithmetic.
template <class Raw>
HWY_INLINE BoxSums sum_box(const SensorParameters& sensor, const Raw* frame, Box box, Threshold threshold) {
  const float* dark = sensor.dark.data();
  const float* flat = sensor.flat.data();
  BoxSums sums{};
  for (int strip = 0; strip < box.width; strip += kStripColumns) {
    float flux[kStripColumns] = {};
    float x_moment[kStripColumns];
    float y_moment[kStripColumns] = {};
    size_t at = size_t{box.y0} * sensor.frame.width + box.x0 + strip;
    float lever[kStripColumns];
#pragma omp simd simdlen(kStripColumns)
    for (int x = 0; x < kStripColumns; ++x) lever[x] = from_middle(0, box.height);
    for (int y = 0; y < box.height; ++y, at += sensor.frame.width) {
      float raw[kStripColumns];
      convert_strip(frame + at, raw);
#pragma omp simd simdlen(kStripColumns)
      for (int x = 0; x < kStripColumns; ++x) {
        const float weight = pixel_weight(calibrated_pixel(raw[x], dark[at + x], flat[at + x]), threshold);
        flux[x] += weight;
        y_moment[x] += weight * lever[x];
        lever[x] += 1;
      }
    }
#pragma omp simd simdlen(kStripColumns)
    for (int x = 0; x < kStripColumns; ++x) {
      const bool inside = strip + x < box.width;
      flux[x] = inside ? flux[x] : 0.0F;
      y_moment[x] = inside ? y_moment[x] : 0.0F;
      x_moment[x] = flux[x] * from_middle(strip + x, box.width);
    }
    sums.flux += strip_total(flux);
    sums.x_moment += strip_total(x_moment);
    sums.y_moment += strip_total(y_moment);
  }
  return sums;
}

template <class Raw>
HWY_NOINLINE uint32_t centroid_typed(const SensorParameters& sensor, const Raw* frame,
                                     std::span<const uint32_t> boxes, SlopeTarget target) {
  const SensorRule rule = sensor.rule;
  uint32_t lit = 0;
  for (const uint32_t box : boxes) {
    const BoxRule own = sensor.box_rules[box];
    const BoxSums sums = sum_box(sensor, frame, sensor.boxes[box], threshold_at(own.threshold, rule));
    lit += store_spot(centre_of(sums), rule.min_flux, own.slope_weight, box, target) ? 1 : 0;
  }
  return lit;
}

uint32_t centroid_any(const SensorParameters& sensor, const std::byte* frame, std::span<const uint32_t> boxes,
                      const SlopeTarget& target) {
  uint32_t lit = 0;
  with_value_type(sensor.frame.dtype, [&]<class Raw>(Raw) {
    lit = centroid_typed(sensor, reinterpret_cast<const Raw*>(frame), boxes, target);
  });
  return lit;
}

template <class Raw>
HWY_NOINLINE void calibrate_typed(const SensorParameters& sensor, const Raw* frame, size_t first, size_t end,
                                  float* pixels) {
  const float* dark = sensor.dark.data();
  const float* flat = sensor.flat.data();
  if (sensor.pixel_order.empty()) {
#pragma omp simd
    for (size_t at = first; at < end; ++at)
      pixels[at] = calibrated_pixel(static_cast<float>(frame[at]), dark[at], flat[at]);
    return;
  }
  const uint32_t* order = sensor.pixel_order.data();
  for (size_t at = first; at < end; ++at)
    pixels[at] = calibrated_pixel(static_cast<float>(frame[order[at]]), dark[at], flat[at]);
}

void calibrate_any(const SensorParameters& sensor, const std::byte* frame, size_t first, size_t end,
                   float* pixels) {
  with_value_type(sensor.frame.dtype, [&]<class Raw>(Raw) {
    calibrate_typed(sensor, reinterpret_cast<const Raw*>(frame), first, end, pixels);
  });
}

// Flattened, so that the shared arithmetic is compiled for this instruction set.
HWY_FLATTEN uint32_t locate_any(const SensorParameters& sensor, const float* pixels,
                                std::span<const uint32_t> boxes, const SlopeTarget& target) {
  uint32_t lit = 0;
  for (const uint32_t number : boxes) {
    const Box box = sensor.boxes[number];
    const BoxRule own = sensor.box_rules[number];
    const BoxInput input{
        .pixels = pixels + corner_of(box, sensor.frame.width),
        .pitch = static_cast<int>(sensor.frame.width),
        .width = box.width,
        .height = box.height,
        .image = sensor.image_starts.empty() ? nullptr : &sensor.box_images[sensor.image_starts[number]]};
    const Spot spot =
        locate_spot(StripWalker{box.width, box.height}, input, sensor.method, sensor.rule, own.threshold);
    lit += store_spot(spot, sensor.rule.min_flux, own.slope_weight, number, target) ? 1 : 0;
  }
  return lit;
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace aortc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aortc {

HWY_EXPORT(centroid_any);
HWY_EXPORT(calibrate_any);
HWY_EXPORT(locate_any);
HWY_EXPORT(target_name);

uint32_t centroid_boxes(const SensorParameters& sensor, const std::byte* frame,
                        std::span<const uint32_t> boxes, const SlopeTarget& target) noexcept {
  return HWY_DYNAMIC_DISPATCH(centroid_any)(sensor, frame, boxes, target);
}

void calibrate_pixels(const SensorParameters& sensor, const std::byte* frame, size_t first, size_t end,
                      float* pixels) noexcept {
  HWY_DYNAMIC_DISPATCH(calibrate_any)(sensor, frame, first, end, pixels);
}

uint32_t locate_spots(const SensorParameters& sensor, const float* pixels, std::span<const uint32_t> boxes,
                      const SlopeTarget& target) noexcept {
  return HWY_DYNAMIC_DISPATCH(locate_any)(sensor, pixels, boxes, target);
}

const char* instruction_set() noexcept { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace aortc
#endif
