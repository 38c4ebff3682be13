// Describes a recorded loop in AOT's terms: see docs/recording.md. The document refers to the stretch.
#pragma once

#include "tools/export/aot_document.hpp"
#include "tools/export/stretch.hpp"

namespace aortc::aot {

// AOT gives each sensor's slopes the shape (dimensions, subapertures).
struct Measurements {
  explicit Measurements(const SensorParameters& sensor);

  size_t dimensions, subapertures;
  Places places;  // in the joined vector, in that shape's order
};

// Adds the sensors, with their sources and detectors.
void add_sensors(const FrameRange& stretch, Document& document, Notes& notes);
// Adds the loops, the mirrors that they command, and the telescope.
void add_loops(const FrameRange& stretch, Document& document, Notes& notes);

}  // namespace aortc::aot
