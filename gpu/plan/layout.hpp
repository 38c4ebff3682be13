// The data structures that the host and the resident kernel share. docs/architecture.md describes the design.
//
// The kernel has one block on each multiprocessor, and each block has one role. The dispatcher passes the
// host's order on. Sensor blocks do jobs, which turn host memory into tagged values. Product blocks each own
// some rows, and take those values in as they appear. The reporter returns all but the correction, and
// fetches the vector of a side product.
#pragma once

#include <algorithm>

#include "base/limits.hpp"
#include "gpu/plan/order.hpp"
#include "gpu/plan/sensor_view.hpp"
#include "gpu/plan/stamps.hpp"
#include "gpu/plan/words.hpp"
#include "pipeline/common/side.hpp"

namespace aortc::resident {

inline constexpr uint32_t kWarps = 12;
inline constexpr uint32_t kBlockThreads = kWarps * kWarp;
inline constexpr uint32_t kDispatcherBlock = 0, kReporterBlock = 1, kFirstSensorBlock = 2;
inline constexpr int kFewestBlocks = 4;  // one for each role

// These bits of an order are 0 until the feedback is there, and then 1 plus the progress of all sensors. A
// final order releases everything, and has a bit for each absent sensor here.
inline constexpr uint32_t kReleasedBits = (1U << 17) - 1;
inline constexpr uint32_t kFinal = 1U << 17;  // nothing of a frame is sent to the host without it
inline constexpr uint32_t kStop = 1U << 18;
inline constexpr uint32_t kCrash = 1U << 19;
inline constexpr uint32_t kTableBank = 1U << 20;
inline constexpr uint32_t kSideProduct = 1U << 21;  // the attempt is a side product, and no frame
inline constexpr uint32_t kSecondSide = 1U << 22;
// From here up the bits count matrices, so that two changes do not look like none. The lowest is the bank.
inline constexpr uint32_t kMatrixCount = 1U << 23;
static_assert(1U << kMaxListEntries <= kReleasedBits && kSideCount == 2);

// A sensor's progress is the share of its columns that can be found so far, in so many bits.
constexpr uint32_t progress_bits(uint32_t sensors) { return std::min(64 / sensors, 14U); }

// Only a final order releases a job that needs this progress.
inline constexpr uint32_t kOnlyWhenFinal = UINT32_MAX;

// The progress that a sensor's readout must reach before a job may start.
struct Need {
  uint32_t sensor, progress;
};

// Each block has its own, since thousands of readers of one cache line would delay its writer.
struct alignas(128) Mailbox {
  Order order;
};

// A value is stored together with the attempt that made it, so that blocks need no barrier or fence between
// them.
struct alignas(8) Tagged {
  float value;
  uint32_t attempt;
};

struct alignas(16) Job {
  enum class Kind : uint8_t {
    carry,     // values [first, end)
    feedback,  // the same
    band,      // fetches rows into shared memory, and measures the boxes of records [first, end) there
    fetch,     // fetches words into the sensor's image
    boxes,     // measures those once the image is whole
    signals,   // fetches the pixels of points [first, end), and gives their columns
    divide,    // finds the flux that all points share, and the slopes of those points
  } kind;
  uint8_t sensor;
  uint32_t progress;     // that its sensor must have made
  uint32_t left, right;  // the columns of pixels that are needed
  uint32_t first_word, end_word;
  uint32_t first, end;
  uint32_t first_fetch, fetches;  // the jobs that make the image
  uint32_t image_stride;  // floats for each box's image in shared memory, after the pixels; 0 leaves them in
                          // the tables
};

// All that measuring a box takes. One with an empty box is padding.
struct alignas(16) BoxRecord {
  Box box;
  BoxRule rule;
  float reference[2];
  float scales[2];  // of its columns
  uint32_t number, image_start;
  uint32_t column;  // the first of the two, within the sensor's part
  uint32_t image_floats;
};

// A matrix is cut into panels of rows, whose correction fills a cache line, and those into tiles with a
// column for each lane. A panel's warps share its tiles in turn, a step at a time.
inline constexpr uint32_t kTileRows = 16;
inline constexpr uint32_t kGroupSteps = 8;      // that are awaited together, where they are on the chip
inline constexpr uint32_t kRegisterWords = 16;  // of the matrix, in each thread
inline constexpr uint32_t kParkedQuads = kTileRows / 4;

// The words that each lane holds of one tile.
constexpr uint32_t tile_words(bool half) { return kTileRows * (half ? 2 : 4) / kWordBytes; }

// How a matrix's rows are divided among blocks and warps.
struct Spread {
  uint32_t rows, panels_per_block, warps_per_panel;

  constexpr uint32_t panels() const { return (rows + kTileRows - 1) / kTileRows; }

  constexpr uint32_t blocks() const { return (panels() + panels_per_block - 1) / panels_per_block; }
};

// The columns for the feedback, for one sensor, for the modes or for a side product. Its first steps are
// streamed, the next lie in shared memory and the last in registers.
struct Part {
  size_t first_word;               // in a bank of matrices
  uint32_t columns, first_column;  // in the exchange
  Need first_need;                 // no column appears before an order releases this
  uint32_t steps, streamed_steps, register_steps;
  uint32_t first_shared_word;
  uint32_t column_scales, row_scales;  // offsets in the tables
  bool half;
  bool evict_first;  // so that it does not push the other parts out of the L2 cache
};

// Where things lie in the exchange.
struct ExchangeOffsets {
  uint32_t carry, slopes, flux, products, stamps;
  uint32_t fetched;  // a flag for each job
};

struct SensorPlace {
  SensorView view;
  Part part;
  uint32_t records;  // an offset in the tables
  uint32_t fluxes;
  uint32_t first_job, end_job;  // the first sensor's begin with the carry and the feedback
  uint32_t progress_columns;    // in each unit of progress
  // The columns of a sensor that shares its light are signals, and its sums go through divided_product().
  bool divided;
  uint32_t reference_product;  // an offset in the tables
  uint32_t lit_flux;  // in the exchange: a copy for each warp, kWarp apart, so that fewer poll each line
};

struct SidePlace {
  SideWords host;
  Spread spread;
  Part part;
};

struct View {
  const Order* doorbell;  // host
  Mailbox* mailboxes;
  Tagged* exchange;
  ExchangeOffsets at;
  const Job* jobs;
  uint32_t progress_bits, sensor_blocks, product_blocks;

  const float* tables[2];
  LawOffsets offsets;
  const void* matrices[2];
  uint32_t l2_steps_in_256;  // the share of the streamed steps that is to stay in the L2 cache
  bool floor;

  const float *host_carry, *host_feedback;
  ReplyWords replies;
  float *point_slopes, *point_flux;  // scratch
  void* parked_sums;  // with several sensors, each product thread's partial sums for each sensor

  uint32_t sensor_count, slope_count, flux_count, output_count;
  Spread products, mapped;
  Part feedback, modes;
  SidePlace sides[kSideCount];
  SensorPlace sensors[kMaxListEntries];

  constexpr StampLayout stamps() const { return {sensor_blocks, product_blocks}; }
};

// The shared memory that the kernel declares itself, besides what a launch asks for.
inline constexpr size_t kFixedSharedBytes = 2048;

}  // namespace aortc::resident
