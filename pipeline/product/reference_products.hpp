// Computes matrix @ reference for the sensors whose signals are multiplied before their flux is known: see
// divided_product(). The change thread uses it.
#pragma once

#include <vector>

#include "pipeline/parameters/parameters.hpp"
#include "pipeline/product/held_matrix.hpp"

namespace aortc {

class ReferenceProducts {
 public:
  // For each sensor, a value for each row of the matrix, or none if the sensor does not share its light. An
  // array is the same as the last time unless the matrix or that sensor's reference has changed.
  std::vector<Array> of(const Parameters& parameters);

 private:
  struct Entry {
    HeldMatrix matrix;
    std::vector<float> reference;
    Array product;
  };

  std::vector<Entry> entries_;
};

}  // namespace aortc
