// Turns numbers as files store them into values of a DataType, in NumPy's order.
#pragma once

#include <span>
#include <vector>

#include "formats/arrays/shapes.hpp"
#include "formats/message.hpp"

namespace aortc {

struct StoredType {
  enum class Kind { unsigned_integer, signed_integer, floating };

  // Integers of 1, 2, 4 or 8 bytes, and floats of 2, 4 or 8.
  bool is_known() const;
  DataType dtype() const;
  // `into` has room for as many values of dtype() as `stored` holds.
  void decode(std::span<const std::byte> stored, std::span<std::byte> into) const;
  std::vector<std::byte> decoded(std::span<const std::byte> stored) const;

  Kind kind = Kind::unsigned_integer;
  size_t bytes = 0;
  bool is_big_endian = false;
};

// Reorders values whose first axis runs fastest, as in Fortran and MATLAB, so that the last one does.
std::vector<std::byte> in_row_major_order(std::span<const std::byte> values, const ArrayShape& shape);

}  // namespace aortc
