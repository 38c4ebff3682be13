// Chooses among a file's arrays by their shapes, before any values are read: see docs/configuration.md.
#pragma once

#include "formats/arrays/array_store.hpp"

namespace aortc {

struct ArrayChoice {
  std::vector<StoredArray> parts;  // one, or a series of frames of one shape
  ArrayShape shape;
  std::string label;  // such as "[1]"; empty if the file holds nothing else
};

// Takes the first if that fits, else the only one that does. `part` narrows the choice to a name or a number.
// Warns if another fits too. Throws InputError, which lists the arrays.
ArrayChoice choose_array(ArrayStore& store, const std::optional<std::string>& part,
                         const WantedShape& wanted);

}  // namespace aortc
