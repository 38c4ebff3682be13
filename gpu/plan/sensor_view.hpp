// The addresses, offsets and sizes by which kernels find a sensor and the tables.
#pragma once

#include "formats/message.hpp"
#include "pipeline/common/arithmetic.hpp"

namespace aortc {

// A sensor as kernels see it. Offsets count floats from the start of a bank of tables.
struct SensorView {
  const void* frame;       // host
  const uint32_t* places;  // in the image, of each pixel sent; null where they come in order
  float* pixels;
  const Box* boxes;         // or a pyramid's pupils
  const uint32_t* indices;  // the boxes' image_starts, or the points
  const uint32_t* slots;    // for the graph: the box of each few lanes, or kNoBox
  uint32_t frame_words;     // of 16 bytes
  uint32_t width;
  uint32_t slot_count, point_count;  // one of them is 0
  uint32_t dark_offset, flat_offset, rule_offset, box_rules_offset, images_offset;
  uint32_t first_flux;
  SlopeLayout layout;
  DataType dtype;
  uint8_t lanes_per_box_log2;
  SensorType type;
  CentroidMethod method;
  bool per_pixel;
};

// The offsets of the joined reference, and of the law's gain and limit.
struct LawOffsets {
  uint32_t reference, gain, limit;
};

}  // namespace aortc
