// The code of the resident kernel's product blocks. A lane multiplies one column of each of its warp's tiles,
// always in the same order, so the result does not depend on when the columns came or on where the tiles lay.
#pragma once

#include <cuda_fp16.h>

#include "gpu/cuda/resident/exchange.cuh"
#include "pipeline/sensor/point_arithmetic.hpp"

namespace aortc::resident {

using RowSums = float[kTileRows];

struct Steps {
  uint32_t first, end;
};

// What a warp owns of a matrix.
struct Share {
  uint32_t panel, turn, turns;
  bool idle;

  __device__ Share(const Spread& spread, uint32_t block)
      : panel(block * spread.panels_per_block + threadIdx.x / kWarp / spread.warps_per_panel),
        turn(threadIdx.x / kWarp % spread.warps_per_panel),
        turns(spread.warps_per_panel),
        idle(panel >= spread.panels()) {}

  __device__ uint32_t column_at(uint32_t step) const {
    return (step * turns + turn) * kWarp + threadIdx.x % kWarp;
  }
  // This lane's first word of a tile; its next ones are a warp apart.
  __device__ const uint4* tile_at(const uint4* bank, const Part& part, uint32_t step) const {
    const size_t tile = (size_t{panel} * part.steps + step) * turns + turn;
    return bank + part.first_word + tile * tile_words(part.half) * kWarp + threadIdx.x % kWarp;
  }
};

// Words that are not `kept` leave the L2 cache first, and so do not push out those that are.
__device__ inline uint64_t cache_policy(bool kept) {
  uint64_t keep = 0;
  uint64_t pass = 0;
  asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(keep));
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(pass));
  return kept ? keep : pass;
}

__device__ inline uint4 load_word(const uint4* place, uint64_t policy) {
  uint4 word;
  asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w)
               : "l"(place), "l"(policy));
  return word;
}

template <bool kHalf>
__device__ void add_word(const uint4& word, uint32_t number, float factor, RowSums& sums) {
  const uint32_t quarters[] = {word.x, word.y, word.z, word.w};
#pragma unroll
  for (uint32_t at = 0; at < 4; ++at) {
    if constexpr (kHalf) {
      __half2 pair;
      memcpy(&pair, &quarters[at], sizeof pair);
      sums[8 * number + 2 * at] += __low2float(pair) * factor;
      sums[8 * number + 2 * at + 1] += __high2float(pair) * factor;
    } else {
      sums[4 * number + at] += __uint_as_float(quarters[at]) * factor;
    }
  }
}

// Sums each row over the warp, into lanes 2 * row and 2 * row + 1. In each round a lane hands half of its
// rows to its partner.
__device__ inline float sum_of_columns(RowSums& sums) {
#pragma unroll
  for (uint32_t rows = kTileRows / 2; rows > 0; rows /= 2) {
    const bool upper = (threadIdx.x & 2 * rows) != 0;
#pragma unroll
    for (uint32_t at = 0; at < kTileRows / 2; ++at) {
      if (at >= rows) continue;
      const float given = upper ? sums[at] : sums[at + rows];
      sums[at] = (upper ? sums[at + rows] : sums[at]) + __shfl_xor_sync(~0U, given, 2 * rows);
    }
  }
  return sums[0] + __shfl_xor_sync(~0U, sums[0], 1);
}

// kHalfSlopes says how the sensors' parts are stored.
template <bool kHalfSlopes, bool kLoneSensor>
class ProductBlock {
 public:
  __device__ ProductBlock(const View& view, uint32_t block)
      : view_(view), block_(block), attempt_(view, kLoneSensor) {}

  __device__ void run() {
    for (uint32_t matrix = ~0U; attempt_.begin_next();) {
      if (matrix != attempt_.matrix_number()) take_matrix_in();
      matrix = attempt_.matrix_number();
      if (const SidePlace* side = attempt_.side()) {
        for (uint32_t block = block_; block < side->spread.blocks(); block += view_.product_blocks)
          send_product(side->spread, side->part, block, side->host.result);
        continue;
      }
      // A matrix with more rows than the blocks can own at once takes several rounds.
      bool valid = true;
      for (uint32_t block = block_; valid && block < view_.products.blocks(); block += view_.product_blocks)
        valid = find_outputs(block);
      if (valid && is_clock_thread()) attempt_.publish_stamp(view_.stamps().multiplied(block_), stamp_now());
      for (uint32_t block = block_; valid && block < view_.mapped.blocks(); block += view_.product_blocks)
        valid = send_product(view_.mapped, view_.modes, block, view_.replies.correction);
      if (valid && is_clock_thread()) attempt_.publish_stamp(view_.stamps().commanded(block_), stamp_now());
    }
  }

 private:
  __device__ const uint4* bank() const {
    return static_cast<const uint4*>(view_.matrices[attempt_.matrix_number() % 2]);
  }
  // Each thread reads only the words that it wrote.
  __device__ static uint4& shared_word(const Part& part, uint32_t step, uint32_t word) {
    return on_chip[(part.first_shared_word + (step - part.streamed_steps) * tile_words(part.half) + word) *
                       kBlockThreads +
                   threadIdx.x];
  }

  __device__ void take_matrix_in() {
    if (view_.floor) return;
    take_part_in(Share(view_.mapped, block_), view_.modes);
    for (uint32_t at = 0; at < view_.sensor_count; ++at)
      take_part_in(Share(view_.products, block_), view_.sensors[at].part);
  }

  __device__ void take_part_in(const Share& share, const Part& part) {
    if (share.idle) return;
    const uint64_t policy = cache_policy(false);
    for (uint32_t step = part.streamed_steps; step < part.steps - part.register_steps; ++step) {
      const uint4* tile = share.tile_at(bank(), part, step);
#pragma unroll 2
      for (uint32_t word = 0; word < tile_words(part.half); ++word)
        shared_word(part, step, word) = load_word(tile + word * kWarp, policy);
    }
    if (part.register_steps == 0) return;
    constexpr uint32_t kWords = tile_words(kHalfSlopes);
#pragma unroll
    for (uint32_t at = 0; at < kRegisterWords; ++at) {
      const uint32_t from_end = (kRegisterWords - 1 - at) / kWords;
      if (from_end < part.steps)
        held_[at] =
            load_word(share.tile_at(bank(), part, part.steps - 1 - from_end) + at % kWords * kWarp, policy);
    }
  }

  // Returns the row whose final sum and output this thread computes, if any.
  __device__ static uint32_t own_row(const Spread& spread, uint32_t block) {
    const uint32_t rows = spread.panels_per_block * kTileRows;
    return threadIdx.x < rows ? block * rows + threadIdx.x : ~0U;
  }

  __device__ bool find_outputs(uint32_t block) {
    __syncthreads();
    const uint32_t row = own_row(view_.products, block);
    const bool is_output = row < view_.output_count;
    const float gain = is_output ? attempt_.tables()[view_.offsets.gain + row] : 0;
    const float limit = is_output ? attempt_.tables()[view_.offsets.limit + row] : 0;
    float carry[1];
    bool valid = attempt_.await_values(view_.at.carry, view_.output_count, row, 0, carry);

    const Share share(view_.products, block);
    float sum = 0;
    valid = valid && add_part<false>(share, view_.feedback, sum);
    if constexpr (kLoneSensor) {
      valid = valid && add_sensor(share, view_.sensors[0], sum);
    } else {
      uint32_t steps_done = 0;  // of the sensor whose number this lane has
      valid = valid && (share.idle || run_ahead(share, steps_done));
      for (uint32_t at = 0; valid && at < view_.sensor_count; ++at)
        valid = add_sensor(share, view_.sensors[at], sum, __shfl_sync(~0U, steps_done, at));
    }
    if (!sum_over_warps(view_.products, valid && attempt_.await_final(), sum)) return false;

    if (is_output) {
      const float output = command_stage(carry[0], gain, sum, limit);
      if (view_.mapped.rows > 0) {
        attempt_.publish(view_.modes.first_column + row, output);
      } else {
        send(view_.replies.correction + row, output);
      }
    }
    if (row < view_.products.rows) attempt_.publish(view_.at.products + row, sum);
    return true;
  }

  __device__ bool send_product(const Spread& spread, const Part& part, uint32_t block, uint32_t* host) {
    __syncthreads();
    float sum = 0;
    const bool valid = add_part<false>(Share(spread, block), part, sum);
    if (!sum_over_warps(spread, valid, sum)) return false;
    if (const uint32_t row = own_row(spread, block); row < spread.rows) send(host + row, sum);
    return true;
  }

  // Until the order is final, takes in the columns of whichever sensors have some, and parks their sums.
  __device__ bool run_ahead(const Share& share, uint32_t& steps_done) {
    const uint32_t lane = threadIdx.x % kWarp;
    const SensorPlace& own = view_.sensors[lane % kMaxListEntries];
    while (!__any_sync(~0U, attempt_.is_final())) {
      const uint32_t columns = lane < view_.sensor_count ? attempt_.progress(lane) * own.progress_columns : 0;
      const uint32_t released =
          columns >= own.part.columns ? own.part.steps : columns / (share.turns * kWarp);
      const uint32_t backlog = lane < view_.sensor_count && released > steps_done ? released - steps_done : 0;
      const uint32_t largest = __reduce_max_sync(~0U, backlog);
      if (largest > 0) {
        const int sensor = __ffs(__ballot_sync(~0U, backlog == largest)) - 1;
        const uint32_t first = __shfl_sync(~0U, steps_done, sensor);
        const Part& part = view_.sensors[sensor].part;
        RowSums sums{};
        if (first > 0) fetch_sums(part, sums);
        if (!add_steps<kHalfSlopes>(share, part, {first, first + largest}, sums)) return false;
        park_sums(part, sums);
        if (lane == sensor) steps_done = released;
      }
      if (!attempt_.poll_order()) return false;
    }
    return true;
  }

  __device__ float4* parking(const Part& part, uint32_t quad) const {
    const uint32_t place = part.first_need.sensor * view_.product_blocks + block_;
    return static_cast<float4*>(view_.parked_sums) + (place * kParkedQuads + quad) * kBlockThreads +
           threadIdx.x;
  }

  __device__ void park_sums(const Part& part, const RowSums& sums) const {
#pragma unroll
    for (uint32_t at = 0; at < kParkedQuads; ++at)
      __stcg(parking(part, at), {sums[4 * at], sums[4 * at + 1], sums[4 * at + 2], sums[4 * at + 3]});
  }

  __device__ void fetch_sums(const Part& part, RowSums& sums) const {
#pragma unroll
    for (uint32_t at = 0; at < kParkedQuads; ++at) {
      const float4 quad = __ldcg(parking(part, at));
      memcpy(&sums[4 * at], &quad, sizeof quad);
    }
  }

  // Turns each warp's sums into that of each thread's own row. Two calls need a barrier between them.
  __device__ static bool sum_over_warps(const Spread& spread, bool valid, float& sum) {
    __shared__ float warp_sums[kWarps][kTileRows];
    if (threadIdx.x % 2 == 0) warp_sums[threadIdx.x / kWarp][threadIdx.x % kWarp / 2] = sum;
    const bool all_valid = __syncthreads_and(valid) != 0;
    const uint32_t panel = threadIdx.x / kTileRows;
    const uint32_t turns = panel < spread.panels_per_block ? spread.warps_per_panel : 0;
    sum = 0;
#pragma unroll
    for (uint32_t turn = 0; turn < kWarps; ++turn)
      sum += turn < turns ? warp_sums[panel * turns + turn][threadIdx.x % kTileRows] : 0;
    return all_valid;
  }

  // Of the warps that share a panel, the first subtracts the reference's product.
  __device__ bool add_sensor(const Share& share, const SensorPlace& sensor, float& sum,
                             uint32_t steps_done = 0) {
    float own = 0;
    if (!add_part<kHalfSlopes>(share, sensor.part, own, steps_done)) return false;
    if (sensor.divided && !share.idle) {
      const uint32_t row = share.panel * kTileRows + threadIdx.x % kWarp / 2;
      const float reference_product = share.turn == 0 ? attempt_.tables()[sensor.reference_product + row] : 0;
      float flux[1];
      if (!attempt_.await_final() ||
          !attempt_.await_values(sensor.lit_flux, kBlockThreads, threadIdx.x / kWarp * kWarp, 0, flux))
        return false;
      own = divided_product(own, flux[0], reference_product);
    }
    sum += own;
    return true;
  }

  template <bool kHalf>
  __device__ bool add_part(const Share& share, const Part& part, float& sum, uint32_t steps_done = 0) {
    if (share.idle || part.steps == 0) return true;
    const uint32_t row = share.panel * kTileRows + threadIdx.x % kWarp / 2;
    const float scale = kHalf ? attempt_.tables()[part.row_scales + row] : 1;
    RowSums sums{};
    if (steps_done > 0) fetch_sums(part, sums);
    if (!add_steps<kHalf>(share, part, {steps_done, part.steps}, sums)) return false;
    sum += sum_of_columns(sums) * scale;
    return true;
  }

  template <bool kHalf>
  __device__ bool add_steps(const Share& share, const Part& part, Steps steps, RowSums& sums) {
    return add_streamed<kHalf>(share, part, {steps.first, min(steps.end, part.streamed_steps)}, sums) &&
           add_on_chip<kHalf>(share, part, {max(steps.first, part.streamed_steps), steps.end}, sums);
  }

  // The tiles are asked for first, so that they travel while the columns are awaited.
  template <bool kHalf>
  __device__ bool add_streamed(const Share& share, const Part& part, Steps steps, RowSums& sums) {
    constexpr uint32_t kWords = tile_words(kHalf);
    constexpr uint32_t kSteps = 8 / kWords;
    const uint32_t kept_in_256 = part.evict_first ? 0 : view_.l2_steps_in_256;
    for (uint32_t first = steps.first; first < steps.end; first += kSteps) {
      uint4 words[kSteps][kWords]{};
#pragma unroll
      for (uint32_t at = 0; at < kSteps; ++at) {
        const uint32_t step = first + at;
        if (step >= steps.end) continue;
        const uint64_t policy = cache_policy(step * kept_in_256 % 256 < kept_in_256);
        const uint4* tile = share.tile_at(bank(), part, step);
#pragma unroll
        for (uint32_t word = 0; word < kWords; ++word)
          words[at][word] = load_word(tile + word * kWarp, policy);
      }
      float factors[kSteps];
      if (!await_columns(share, part, {first, steps.end}, factors)) return false;
#pragma unroll
      for (uint32_t at = 0; at < kSteps; ++at) {
        if (first + at >= steps.end) continue;
#pragma unroll
        for (uint32_t word = 0; word < kWords; ++word)
          add_word<kHalf>(words[at][word], word, factors[at], sums);
      }
    }
    return true;
  }

  // Groups are counted back from the last step, so that the registers' place in theirs is a constant.
  template <bool kHalf>
  __device__ bool add_on_chip(const Share& share, const Part& part, Steps steps, RowSums& sums) {
    constexpr uint32_t kWords = tile_words(kHalf);
    constexpr int kFirstHeld = kGroupSteps - kRegisterWords / kWords;
    if (steps.first >= steps.end) return true;
    const int end = part.steps;
    const int groups = (part.steps - steps.first + kGroupSteps - 1) / kGroupSteps;
    for (int first = end - groups * int{kGroupSteps}; first < static_cast<int>(steps.end);
         first += kGroupSteps) {
      float factors[kGroupSteps];
      if (!await_columns(share, part, {static_cast<uint32_t>(first), steps.end}, factors)) return false;
      if (view_.floor) continue;
#pragma unroll
      for (int at = 0; at < int{kGroupSteps}; ++at) {
        const int step = first + at;
        if (step < static_cast<int>(steps.first) || step >= static_cast<int>(steps.end)) continue;
        if (kHalf == kHalfSlopes && at >= kFirstHeld && step >= end - static_cast<int>(part.register_steps)) {
#pragma unroll
          for (uint32_t word = 0; word < kWords; ++word)
            add_word<kHalf>(held_[(at - kFirstHeld) * kWords + word], word, factors[at], sums);
        } else {
#pragma unroll
          for (uint32_t word = 0; word < kWords; ++word)
            add_word<kHalf>(shared_word(part, step, word), word, factors[at], sums);
        }
      }
    }
    return true;
  }

  // A step before the first wraps around to columns beyond the last.
  template <int kSteps>
  __device__ bool await_columns(const Share& share, const Part& part, Steps steps, float (&factors)[kSteps]) {
    return attempt_.await_release(part.first_need) &&
           attempt_.await_values(part.first_column, min(part.columns, steps.end * share.turns * kWarp),
                                 share.column_at(steps.first), share.turns * kWarp, factors);
  }

  const View& view_;
  const uint32_t block_;
  Attempt attempt_;
  uint4 held_[kRegisterWords]{};  // the end of the last sensor's part
};

}  // namespace aortc::resident
