// The code of the resident kernel's sensor blocks, which take jobs in turn: they fetch inputs and find
// slopes.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "gpu/cuda/common/sensing.cuh"
#include "gpu/cuda/resident/exchange.cuh"

namespace aortc::resident {

class SensorJob {
 public:
  __device__ SensorJob(const View& view, Attempt& attempt, uint32_t number)
      : view_(view),
        attempt_(attempt),
        number_(number),
        job_(view.jobs[number]),
        place_(view.sensors[job_.sensor]),
        sensor_(place_.view),
        tables_(attempt.tables()) {}

  // The tables are read before the wait, so that they add no latency. `fetched` is stamped once the inputs
  // are in.
  __device__ bool run(uint32_t& fetched) {
    const auto rule = *reinterpret_cast<const SensorRule*>(tables_ + sensor_.rule_offset);
    const bool of_boxes = job_.kind == Job::Kind::band || job_.kind == Job::Kind::boxes;
    const BoxRecord first = of_boxes ? record_from(job_.first) : BoxRecord{};
    if (job_.image_stride > 0) take_images_in(first);
    if (!attempt_.await_release_in_block({job_.sensor, job_.progress})) {
      __pipeline_wait_prior(0);  // No image may land in what the next attempt puts there.
      return false;
    }

    const bool measures = of_boxes || job_.kind == Job::Kind::divide;
    const bool in_band = job_.kind == Job::Kind::band;
    uint32_t first_pixel = 0;
    if (in_band) {
      first_pixel = fetch_band();
    } else if (job_.kind == Job::Kind::fetch) {
      fetch_into_image();
    } else if (job_.kind == Job::Kind::signals) {
      fetch_points(rule.min_flux);
    } else if (!measures) {
      relay_values();
    } else if (!await_image()) {
      return false;
    }
    if (is_clock_thread() && job_.kind != Job::Kind::divide) fetched = stamp_now();
    if (!measures) return true;

    const auto* band = reinterpret_cast<const float*>(on_chip);
    if (!of_boxes) {
      divide_points(rule.min_flux);
    } else if (in_band && sensor_.method == CentroidMethod::cog && rule.peak_fraction == 0) {
      measure_boxes<true>(band, first_pixel, rule, first);
    } else {
      measure_boxes<false>(in_band ? band : sensor_.pixels, first_pixel, rule, first);
    }
    return true;
  }

 private:
  __device__ bool present() const { return attempt_.has(job_.sensor); }

  // Returns the box that this lane shares with its neighbours. Beyond the job's last it is empty, which keeps
  // warps whole.
  __device__ BoxRecord record_from(uint32_t first) const {
    const uint32_t at = first + (threadIdx.x >> sensor_.lanes_per_box_log2);
    if (at >= job_.end) return {};
    return reinterpret_cast<const BoxRecord*>(tables_ + place_.records)[at];
  }

  // The place in shared memory of the image of this lane's box, among the records from `first` on.
  __device__ float* image_on_chip(uint32_t first) const {
    const uint32_t pixels = (job_.end_word - job_.first_word) * kWordBytes / value_bytes(sensor_.dtype);
    const uint32_t record = first - job_.first + (threadIdx.x >> sensor_.lanes_per_box_log2);
    return reinterpret_cast<float*>(on_chip) + pixels + record * job_.image_stride;
  }

  __device__ void take_images_in(BoxRecord record) const {
    const uint32_t lanes = 1U << sensor_.lanes_per_box_log2;
    __syncthreads();  // The last job must be done with shared memory.
    for (uint32_t first = job_.first; first < job_.end; record = record_from(first)) {
      const float* image = tables_ + sensor_.images_offset + record.image_start;
      float* place = image_on_chip(first);
      for (uint32_t at = threadIdx.x & (lanes - 1); at < record.image_floats; at += lanes)
        __pipeline_memcpy_async(place + at, image + at, sizeof(float));
      first += kBlockThreads >> sensor_.lanes_per_box_log2;
    }
    __pipeline_commit();
  }

  __device__ void relay_values() const {
    const bool carry = job_.kind == Job::Kind::carry;
    attempt_.relay(carry ? view_.host_carry : view_.host_feedback, job_.first, job_.end,
                   carry ? view_.at.carry : view_.feedback.first_column);
  }

  // Calls use(fetched, word) for each of the job's words that holds a pixel of its columns.
  template <class Raw, class Use>
  __device__ void fetch(Use use) const {
    constexpr uint32_t kInFlight = sizeof(Raw) == 1 ? 2 : 3;
    constexpr uint32_t kPixels = FrameWord<Raw>::kPixels;
    const void* frame = attempt_.frame(job_.sensor);
    const auto needed = [&](uint32_t word) {
      const uint32_t x = word * kPixels % sensor_.width;
      const bool wraps_in = x + kPixels > sensor_.width + job_.left;
      return word < job_.end_word && ((x < job_.right && x + kPixels > job_.left) || wraps_in);
    };
    for (uint32_t first = job_.first_word + threadIdx.x; first < job_.end_word;
         first += kInFlight * kBlockThreads) {
      FrameWord<Raw> fetched[kInFlight]{};
      bool wanted[kInFlight];
#pragma unroll
      for (uint32_t at = 0; at < kInFlight; ++at) {
        const uint32_t word = first + at * kBlockThreads;
        wanted[at] = needed(word);
        if (wanted[at]) fetched[at].load(sensor_, frame, tables_, word);
      }
#pragma unroll
      for (uint32_t at = 0; at < kInFlight; ++at) {
        if (wanted[at]) use(fetched[at], first + at * kBlockThreads);
      }
    }
  }

  // Returns the pixel of the image with which shared memory begins.
  __device__ uint32_t fetch_band() const {
    uint32_t first_pixel = 0;
    with_value_type(sensor_.dtype, [&]<class Raw>(Raw) {
      first_pixel = job_.first_word * FrameWord<Raw>::kPixels;
      if (!present()) return;
      fetch<Raw>([&](const FrameWord<Raw>& fetched, uint32_t word) {
        reinterpret_cast<typename FrameWord<Raw>::Floats*>(on_chip)[word - job_.first_word] =
            fetched.calibrated();
      });
    });
    __pipeline_wait_prior(0);
    __syncthreads();
    return first_pixel;
  }

  __device__ void fetch_into_image() const {
    with_value_type(sensor_.dtype, [&]<class Raw>(Raw) {
      if (!present()) return;
      fetch<Raw>(
          [&](const FrameWord<Raw>& fetched, uint32_t word) { fetched.store_in_image(sensor_, word); });
    });
    release_pixels();
  }

  __device__ void release_pixels() const {
    __syncthreads();
    if (threadIdx.x != 0) return;
    __threadfence();
    attempt_.publish(view_.at.fetched + number_, 0);
  }

  __device__ bool await_image() const {
    Attempt in_warp = attempt_;  // the block's own must stay the same in all its warps
    float unused[1];
    bool whole = true;
    for (uint32_t first = 0; whole && first < job_.fetches; first += kBlockThreads) {
      whole = in_warp.await_values(view_.at.fetched + job_.first_fetch, job_.fetches, first + threadIdx.x, 0,
                                   unused);
    }
    __threadfence();  // acquires the pixels
    return __syncthreads_and(whole) != 0;
  }

  // `pixels` begins at the image's `first_pixel`. The plain centre of gravity has code of its own.
  template <bool kPlain>
  __device__ void measure_boxes(const float* pixels, uint32_t first_pixel, const SensorRule& rule,
                                BoxRecord next) const {
    const int lanes = 1 << sensor_.lanes_per_box_log2;
    const int lane = threadIdx.x & (lanes - 1);
    const uint32_t boxes_at_once = kBlockThreads >> sensor_.lanes_per_box_log2;
    for (uint32_t first = job_.first; first < job_.end; first += boxes_at_once) {
      const BoxRecord record = next;
      next = record_from(first + boxes_at_once);
      const Box& box = record.box;
      const LaneWalker walker{box.width, box.height, lane, lanes};
      const BoxInput input{pixels + (box.width > 0 ? corner_of(box, sensor_.width) - first_pixel : 0),
                           static_cast<int>(sensor_.width), box.width, box.height,
                           !kPlain && job_.image_stride > 0
                               ? image_on_chip(first)
                               : tables_ + sensor_.images_offset + record.image_start};
      Spot spot{};
      if (present() && !view_.floor) {
        spot = kPlain ? plain_centre(walker, input, threshold_at(record.rule.threshold, rule))
                      : locate_spot(walker, input, sensor_.method, rule, record.rule.threshold);
      }
      if (lane != 0 || box.width == 0) continue;

      float slopes[2];
      float flux = 0;
      store_spot(spot, rule.min_flux, record.rule.slope_weight, 0,
                 {{0, 1, 0}, record.reference, slopes, &flux});
      const uint32_t column = place_.part.first_column + record.column;
      attempt_.publish(column, slopes[0] * record.scales[0]);
      attempt_.publish(column + 1, slopes[1] * record.scales[1]);
      attempt_.publish(view_.at.flux + sensor_.first_flux + record.number, flux);
      const uint32_t pair = view_.at.slopes + record.number * sensor_.layout.stride;
      attempt_.publish(pair + sensor_.layout.first_x, slopes[0]);
      attempt_.publish(pair + sensor_.layout.first_y, slopes[1]);
    }
  }

  __device__ bool measures_light() const { return present() && !view_.floor; }

  __device__ SlopeTarget point_target() const {
    return {sensor_.layout, tables_ + view_.offsets.reference, view_.point_slopes,
            view_.point_flux + sensor_.first_flux};
  }

  // Fetches the pixels of one point into the sensor's image. Neighbouring lanes have neighbouring points, so
  // their loads join on the bus.
  template <class Raw>
  __device__ void fetch_point(const PointInput& input, uint32_t point) const {
    const auto* frame = static_cast<const Raw*>(attempt_.frame(job_.sensor));
    const int pupils = input.type == SensorType::pyramid ? 4 : 1;
    const uint32_t from_corner = input.points[point];
    float raw[4], dark[4], flat[4];
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      if (at >= pupils) continue;
      const uint32_t pixel = input.corners[at] + from_corner;
      const uint32_t sent = sensor_.sent_places != nullptr ? sensor_.sent_places[pixel] : pixel;
      raw[at] = static_cast<float>(__ldcv(frame + sent));
      dark[at] = tables_[sensor_.dark_offset + sent];
      flat[at] = tables_[sensor_.flat_offset + sent];
    }
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      if (at < pupils)
        sensor_.pixels[input.corners[at] + from_corner] = calibrated_pixel(raw[at], dark[at], flat[at]);
    }
  }

  __device__ void publish_columns(uint32_t point, float x, float y) const {
    const auto publish = [&](uint32_t column, float value) {
      attempt_.publish(place_.part.first_column + column,
                       value * tables_[place_.part.column_scales + column]);
    };
    if (sensor_.type != SensorType::pyramid) return publish(point, x);
    publish(2 * point, x);
    publish(2 * point + 1, y);
  }

  // Finds the slopes of a point for the reporter, and returns them.
  __device__ float2 report_point(const PointInput& input, uint32_t point, float flux, float min_flux) const {
    const SlopeTarget target = point_target();
    store_point(input, point, flux, measures_light(), min_flux, target);
    const uint32_t x = target.layout.first_x + point * target.layout.stride;
    const uint32_t y = target.layout.first_y + point * target.layout.stride;
    const float2 slopes{target.slopes[x], target.slopes[y]};
    attempt_.publish(view_.at.slopes + x, slopes.x);
    if (y != x) attempt_.publish(view_.at.slopes + y, slopes.y);
    if (point < place_.fluxes)
      attempt_.publish(view_.at.flux + sensor_.first_flux + point, target.flux[point]);
    return slopes;
  }

  __device__ void fetch_points(float min_flux) const {
    const PointInput input = point_input(sensor_);
    for (uint32_t point = job_.first + threadIdx.x; point < job_.end; point += kBlockThreads) {
      if (present()) with_value_type(sensor_.dtype, [&]<class Raw>(Raw) { fetch_point<Raw>(input, point); });
      if (place_.divided) {
        const Spot signal = input.signal_at(point);
        publish_columns(point, signal.x, signal.y);
      } else {
        const float2 slopes = report_point(input, point, input.shared_flux(0), min_flux);
        publish_columns(point, slopes.x, slopes.y);
      }
    }
    if (place_.divided) release_pixels();
  }

  __device__ void divide_points(float min_flux) const {
    const PointInput input = point_input(sensor_);
    const float flux = measures_light() ? shared_flux<kBlockThreads>(input) : 0;
    if (job_.first == 0 && threadIdx.x % kWarp == 0)
      attempt_.publish(place_.lit_flux + threadIdx.x, chosen(is_lit(flux, min_flux), flux, 0));
    for (uint32_t point = job_.first + threadIdx.x; point < job_.end; point += kBlockThreads)
      report_point(input, point, flux, min_flux);
  }

  const View& view_;
  Attempt& attempt_;
  const uint32_t number_;
  const Job job_;
  const SensorPlace& place_;
  const SensorView& sensor_;
  const float* const tables_;
};

// The first of a sensor's jobs that falls to this block, or one beyond them.
__device__ inline uint32_t first_own_job(const View& view, uint32_t sensor, uint32_t block) {
  const uint32_t first = view.sensors[sensor].first_job;
  return first + (block + view.sensor_blocks - first % view.sensor_blocks) % view.sensor_blocks;
}

// No sensor waits for another's pixels: until the order is final, each round does only what is released.
template <bool kLoneSensor>
__device__ bool do_jobs(const View& view, Attempt& attempt, uint32_t first_job, uint32_t& fetched) {
  uint32_t next_job = first_job;  // of the sensor whose number this lane has
  while (true) {
    const bool last_round = kLoneSensor || attempt.is_final();
    for (uint32_t sensor = 0; sensor < (kLoneSensor ? 1 : view.sensor_count); ++sensor) {
      uint32_t job = kLoneSensor ? first_job : __shfl_sync(~0U, next_job, sensor);
      for (; job < view.sensors[sensor].end_job; job += view.sensor_blocks) {
        if (!last_round && !attempt.releases({sensor, view.jobs[job].progress})) break;
        if (!SensorJob(view, attempt, job).run(fetched)) return false;
      }
      if (threadIdx.x % kWarp == sensor) next_job = job;
    }
    if (last_round) return true;
    if (!attempt.await_new_order_in_block()) return false;
  }
}

template <bool kLoneSensor>
__device__ void run_sensor_block(const View& view, uint32_t block) {
  const uint32_t first_job = kLoneSensor ? block : first_own_job(view, threadIdx.x % kMaxListEntries, block);
  for (Attempt attempt(view, kLoneSensor); attempt.begin_next();) {
    if (attempt.side() != nullptr) continue;
    uint32_t fetched = 0;
    const bool valid = do_jobs<kLoneSensor>(view, attempt, first_job, fetched);
    __syncthreads();
    if (!valid || !is_clock_thread()) continue;
    attempt.publish_stamp(view.stamps().fetched(block), fetched);
    attempt.publish_stamp(view.stamps().measured(block), stamp_now());
  }
}

}  // namespace aortc::resident
