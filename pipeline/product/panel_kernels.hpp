// The product's vector code, compiled for several instruction sets and chosen at run time.
#pragma once

#include "pipeline/product/panels.hpp"

namespace aortc {

// Adds these columns of a panel, each times its factor, to the sums. The first column starts them afresh.
void multiply_panel(const FullColumn* panel, const float* factors, ColumnRange range,
                    PanelSums& sums) noexcept;
void multiply_panel(const HalfColumn* panel, const float* factors, ColumnRange range,
                    PanelSums& sums) noexcept;

}  // namespace aortc
