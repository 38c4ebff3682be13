// The addresses, offsets and sizes by which kernels find a sensor and the tables.
#pragma once

#include "formats/message.hpp"
#include "pipeline/common/arithmetic.hpp"

namespace aortc {

// A sensor as kernels see it. Offsets count floats from the start of a bank of tables.
struct SensorView {
  const void* frame;            // host
  const uint32_t* places;       // in the image, of each pixel sent; null where they come in order
  const uint32_t* sent_places;  // the inverse: in the frame, of each pixel of the image
  float* pixels;
  const Box* boxes;         // or a pyramid's pupils
  const uint32_t* indices;  // the boxes' image_starts, or the points
  uint32_t width;
  uint32_t point_count;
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
