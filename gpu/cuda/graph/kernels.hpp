// Declares the graph engine's kernels and the data that they share with the host.
//
// For each band, a pass runs pull, centroid, measure_points and a cuBLAS product. Then come command, (the
// product of modes_to_commands), deliver and conclude. Those with nothing to do for this shape are left out.
// Each side product is then receive, a cuBLAS product and answer.
//
// A pass works on one attempt of the host's Order. Each pull waits until the order releases its band. If the
// host has begun another attempt meanwhile, the rest of the pass runs idle.
//
// Tables and the matrices each have two banks: the GPU reads one while the host fills the other. cuBLAS's
// pointers are frozen at capture, so there is one captured pass for each matrix bank. A pass that finds the
// doorbell naming the other bank, or asking it to stop, runs idle, answers nothing and hands over.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "base/limits.hpp"
#include "gpu/plan/bands.hpp"
#include "gpu/plan/order.hpp"
#include "gpu/plan/sensor_view.hpp"
#include "gpu/plan/stamps.hpp"
#include "gpu/plan/words.hpp"
#include "pipeline/common/side.hpp"

namespace aortc {

// The bits of an order.
inline constexpr uint32_t kFirstAbsentBit = 1;  // and one for each further sensor
inline constexpr uint32_t kReleasedBand = 1U << 16, kReleasedBands = 7 * kReleasedBand;  // they count bands
inline constexpr uint32_t kFinalBit = 1U << 20;    // releases every band
inline constexpr uint32_t kInPlaceBit = 1U << 21;  // the detail is the frame's address
inline constexpr uint32_t kTableBankBit = 1U << 24;
inline constexpr uint32_t kMatrixBankBit = 1U << 25;
inline constexpr uint32_t kStopBit = 1U << 26;
inline constexpr uint32_t kCrashBit = 1U << 27;
// While this bit is set and the attempt is unchanged, the host may still ask for side products.
inline constexpr uint32_t kSidesOpenBit = 1U << 28;
// Asks for the side product whose side_bit() is set. Those bits are free, since the frame has been answered.
inline constexpr uint32_t kSideAskedBit = 1U << 29;

constexpr uint32_t side_bit(Side side) { return kFirstAbsentBit << index_of(side); }
static_assert(kFirstAbsentBit << kMaxListEntries <= kReleasedBand &&
              kMostBands * kReleasedBand <= kReleasedBands);

constexpr int bank_in(uint32_t doorbell, uint32_t bit) { return (doorbell & bit) != 0 ? 1 : 0; }

// Each polled or counted word has a cache line to itself.
struct BandState {
  alignas(128) uint32_t relay;  // the order's bits, passed on within the pull kernel; 0 between passes
  alignas(128) uint32_t arrivals;
  alignas(128) uint32_t order;  // the same bits, for the later kernels
};

// Device memory that the kernels of a pass share.
struct PassState {
  BandState bands[kMostBands];
  uint32_t attempt, answered_attempt;
  const void* frame_in_place;
  bool side_asked;
  alignas(128) uint32_t lit_boxes[kMaxListEntries];
  alignas(128) unsigned long long ends_ns[StampLayout().count()];  // by the GPU's clock
};

// One sensor's share of a band: see BandPart. Its view has no points unless they are in this band.
struct SensorBand : SensorView {
  const uint32_t* slots;
  uint32_t slot_count;
  uint32_t first_word, end_word;
};

// This is kept out of PassView, so that the kernels that do not need it have fewer arguments to copy.
struct BandView {
  uint32_t number;
  bool has_boxes;
  SensorBand sensors[kMaxListEntries];
};

struct PassView {
  const Order* doorbell;  // host
  PassState* state;
  const float* tables[2];
  LawOffsets offsets;
  uint32_t sensor_count, slope_count, flux_count, feedback_count, row_count, output_count;
  uint32_t mapped_count;  // the actuators where the outputs are modes, else 0
  uint32_t last_band;
  const float *host_carry, *host_feedback;
  float* columns;                // the banded vector, which begins with the feedback
  const uint32_t* slope_places;  // in it
  float *carry, *flux, *products, *modes, *mapped;
  ReplyWords replies;
};

struct SideView {
  SideWords host;
  uint32_t bit;  // of the doorbell
  float *vector, *result;
};

// How a persistent graph starts its next pass.
struct NextPass {
  enum class Kind { nothing, while_node, tail_launch } kind = Kind::nothing;
  cudaGraphConditionalHandle running = 0;      // of the outer loop
  cudaGraphConditionalHandle on_bank[2] = {};  // of the two loops within it
  const cudaGraphExec_t* graphs = nullptr;     // device memory; one for each matrix bank
};

bool kernels_can_overlap();

// Errors are left for cudaGetLastError.
void enqueue_pull(const PassView& view, const BandView& band, int matrix_bank, cudaStream_t stream);
void enqueue_slopes(const PassView& view, const BandView& band, bool overlap, cudaStream_t stream);
void enqueue_command(const PassView& view, cudaStream_t stream);
void enqueue_deliver(const PassView& view, cudaStream_t stream);
void enqueue_conclude(const PassView& view, int matrix_bank, const NextPass& next_pass, cudaStream_t stream);
void enqueue_receive(const PassView& view, const SideView& side, cudaStream_t stream);
void enqueue_answer(const PassView& view, const SideView& side, cudaStream_t stream);

// These load every kernel now: a first launch beside a persistent graph would wait for it for ever.
cudaError_t load_kernels();
cudaError_t load_sensor_kernels();

}  // namespace aortc
