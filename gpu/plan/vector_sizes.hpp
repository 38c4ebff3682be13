// The lengths of the vectors that a GPU engine holds besides the slopes and the outputs.
#pragma once

#include "pipeline/parameters/parameters.hpp"

namespace aortc {

inline size_t feedback_count(const Parameters& parameters) {
  return parameters.can_close() ? parameters.control.columns() - parameters.slopes() : 0;
}

// The actuators where the outputs are modes, else 0.
inline size_t mapped_count(const Parameters& parameters) {
  return parameters.control.modal() ? parameters.actuators() : 0;
}

}  // namespace aortc
