#include "pipeline/cpu/cpu_kernels.hpp"

#include <algorithm>

#include "base/limits.hpp"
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

// A band is summed in this many columns at a time, which may reach past its end.
constexpr int kLineColumns = 16;
static_assert(kStripColumns <= kLineColumns && kLineColumns <= kSparePixels);
constexpr float kColumnNumbers[kStripColumns] = {0, 1, 2, 3, 4, 5, 6, 7};

// Left to the vectoriser, narrow pixels would make the whole column loop use narrow vectors.
template <class Raw>
HWY_INLINE void convert_line(const Raw* pixels, float* columns) {
  if constexpr (sizeof(Raw) < sizeof(float)) {
    const hn::CappedTag<float, kLineColumns> tag;
    const hn::Rebind<Raw, decltype(tag)> narrow;
    const hn::Rebind<int32_t, decltype(tag)> wide;
    for (size_t at = 0; at < kLineColumns; at += hn::Lanes(tag)) {
      hn::StoreU(hn::ConvertTo(tag, hn::PromoteTo(wide, hn::LoadU(narrow, pixels + at))), tag, columns + at);
    }
  } else {
#pragma omp simd simdlen(kLineColumns)
    for (int x = 0; x < kLineColumns; ++x) columns[x] = static_cast<float>(pixels[x]);
  }
}

// The sums down each column of a band: boxes that lie side by side, with one height and one threshold. A
// band fills whole vectors, and has many more cache lines on their way at once than a single box would.
struct BandSums {
  alignas(64) float flux[kMaxFrameSide + 2 * kLineColumns];
  alignas(64) float y_moment[kMaxFrameSide + 2 * kLineColumns];
};

// How many of these boxes form a band with the first. No bit depends on where a band ends.
HWY_INLINE size_t boxes_in_band(const SensorParameters& sensor, std::span<const uint32_t> boxes) {
  size_t count = 1;
  for (; count < boxes.size(); ++count) {
    const Box left = sensor.boxes[boxes[count - 1]], box = sensor.boxes[boxes[count]];
    const int gap = box.x0 - (left.x0 + left.width);
    if (box.y0 != left.y0 || box.height != left.height || gap < 0 || gap >= kLineColumns ||
        sensor.box_rules[boxes[count]].threshold != sensor.box_rules[boxes[0]].threshold)
      break;
  }
  return count;
}

// The column loops are left to the compiler's vectoriser, so that they can call the shared arithmetic.
template <class Raw>
HWY_INLINE void sum_band(const SensorParameters& sensor, const Raw* frame, Box band, Threshold threshold,
                         BandSums& sums) {
  const float* dark = sensor.dark.data();
  const float* flat = sensor.flat.data();
  int left = 0;
  for (; left < band.width; left += kLineColumns) {
    float flux[kLineColumns] = {};
    float y_moment[kLineColumns] = {};
    size_t at = size_t{band.y0} * sensor.frame.width + band.x0 + left;
    float lever[kLineColumns];
#pragma omp simd simdlen(kLineColumns)
    for (int x = 0; x < kLineColumns; ++x) lever[x] = from_middle(0, band.height);
    for (int y = 0; y < band.height; ++y, at += sensor.frame.width) {
      float raw[kLineColumns];
      convert_line(frame + at, raw);
#pragma omp simd simdlen(kLineColumns)
      for (int x = 0; x < kLineColumns; ++x) {
        const float weight = pixel_weight(calibrated_pixel(raw[x], dark[at + x], flat[at + x]), threshold);
        flux[x] += weight;
        y_moment[x] += weight * lever[x];
        lever[x] += 1;
      }
    }
#pragma omp simd simdlen(kLineColumns)
    for (int x = 0; x < kLineColumns; ++x) {
      sums.flux[left + x] = flux[x];
      sums.y_moment[left + x] = y_moment[x];
    }
  }
  // The last box's strip may reach this far.
  std::fill_n(sums.flux + left, kStripColumns, 0.0F);
  std::fill_n(sums.y_moment + left, kStripColumns, 0.0F);
}

// The box begins at column `left` of the band.
HWY_INLINE BoxSums sum_box(const BandSums& band, int left, int width) {
  const hn::CappedTag<float, kStripColumns> tag;
  auto flux = hn::Zero(tag), x_moment = hn::Zero(tag), y_moment = hn::Zero(tag);
  for (int x = 0; x < width; x += static_cast<int>(hn::Lanes(tag))) {
    const auto inside = hn::FirstN(tag, std::min<size_t>(width - x, hn::Lanes(tag)));
    const auto columns = hn::IfThenElseZero(inside, hn::LoadU(tag, band.flux + left + x));
    const auto levers = hn::Add(hn::LoadU(tag, kColumnNumbers), hn::Set(tag, from_middle(x, width)));
    flux = hn::Add(flux, columns);
    x_moment = hn::MulAdd(columns, levers, x_moment);
    y_moment = hn::Add(y_moment, hn::IfThenElseZero(inside, hn::LoadU(tag, band.y_moment + left + x)));
  }
  return {hn::GetLane(hn::SumOfLanes(tag, flux)), hn::GetLane(hn::SumOfLanes(tag, x_moment)),
          hn::GetLane(hn::SumOfLanes(tag, y_moment))};
}

template <class Raw>
HWY_NOINLINE uint32_t centroid_typed(const SensorParameters& sensor, const Raw* frame,
                                     std::span<const uint32_t> boxes, SlopeTarget target) {
  const SensorRule rule = sensor.rule;
  BandSums sums;
  uint32_t lit = 0;
  while (!boxes.empty()) {
    const auto in_band = boxes.first(boxes_in_band(sensor, boxes));
    const Box last = sensor.boxes[in_band.back()];
    Box band = sensor.boxes[in_band.front()];
    band.width = static_cast<uint16_t>(last.x0 + last.width - band.x0);
    sum_band(sensor, frame, band, threshold_at(sensor.box_rules[in_band.front()].threshold, rule), sums);
    for (const uint32_t number : in_band) {
      const Box box = sensor.boxes[number];
      const Spot spot = centre_of(sum_box(sums, box.x0 - band.x0, box.width));
      lit += store_spot(spot, rule.min_flux, sensor.box_rules[number].slope_weight, number, target) ? 1 : 0;
    }
    boxes = boxes.subspan(in_band.size());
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
