// The telescope's aperture, and the grid on which every wavefront is sampled.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "pipeline/common/arithmetic.hpp"

namespace aortc::sim {

// Optical path in microns at each node of a Pupil's grid, row by row.
using Wavefront = std::vector<float>;

struct Pupil {
  // A lenslet is a square of this many grid intervals a side.
  static constexpr size_t kLensletIntervals = 4;
  static constexpr size_t kMostColumns = 2048;

  size_t columns = 0, rows = 0;
  double spacing_m = 0;
  double radius_m = 0;           // from the middle of the grid, of the disc that a mirror must cover
  std::vector<size_t> lenslets;  // the node at the low corner of each
  std::vector<size_t> lit;       // the nodes inside the aperture, in rising order

  size_t nodes() const { return columns * rows; }
  size_t intervals() const { return std::max(columns, rows) - 1; }  // across the diameter
  // Whether all four corners are lit of the grid cell that has this node as its low corner.
  bool cell_is_lit(size_t column, size_t row) const;
};

// One lenslet for each box, laid out as the boxes are. The aperture is all of them, `diameter_m` across.
// Throws InputError if the grid would exceed kMostColumns a side.
Pupil pupil_behind(std::span<const Box> boxes, double diameter_m);
// The same for the lenslets of a square array that lie within its circle.
Pupil round_pupil(uint16_t lenslets_across, double diameter_m);

struct Quality {
  double variance_um2 = 0;  // about the mean
  double strehl = 0;        // on the axis
};

Quality quality_of(const Wavefront& wavefront, const Pupil& pupil, double wavelength_um);

}  // namespace aortc::sim
