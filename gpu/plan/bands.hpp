// Cuts a frame's work into the bands in which the graph engine fetches, measures and multiplies it. A band
// can start once its rows have arrived, and is multiplied while the next crosses PCIe.
#pragma once

#include <span>
#include <vector>

#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// Each band costs a few kernel launches.
inline constexpr size_t kMostBands = 5;

// One sensor's share of a band.
struct BandPart {
  uint32_t rows = 0;  // that must have arrived, for this band and those before it
  uint32_t first_word = 0, end_word = 0;
  std::vector<uint32_t> slots;  // the box of each few lanes, or kNoBox
  uint32_t points = 0;
};

struct Band {
  std::vector<BandPart> parts;    // one for each sensor
  std::vector<uint32_t> columns;  // of the matrix, in the order in which they are multiplied
  uint32_t first_column = 0;      // in the banded vector; a multiple of four
};

// The first band also has the feedback, before its slopes. The last has every sensor that needs its whole
// frame.
class Bands {
 public:
  // Each band gets at least about `band_bytes` of the matrix.
  Bands(const Parameters& parameters, size_t band_bytes, bool group_boxes);

  std::span<const Band> all() const noexcept { return bands_; }
  size_t vector_size() const noexcept { return bands_.back().first_column + bands_.back().columns.size(); }
  // The place of each slope in the banded vector. A box's y follows its x.
  std::span<const uint32_t> slope_places() const noexcept { return slope_places_; }
  // How many bands these rows of each sensor allow. The last never counts, since it waits for the whole
  // frame.
  uint32_t ready(std::span<const uint32_t> rows) const noexcept;

 private:
  void add_sliced(const SensorParameters& sensor, size_t number, bool group_boxes);
  void add_whole(const SensorParameters& sensor, size_t number, bool group_boxes);

  std::vector<Band> bands_;
  std::vector<uint32_t> slope_places_;
};

}  // namespace aortc
