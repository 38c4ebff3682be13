// Exact quantiles and medians of values held in memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace aortc {

// The value that this fraction of the values lie below; 0 if there are none.
template <class T>
T quantile(std::vector<T> values, double fraction) {
  if (values.empty()) return 0;
  const auto chosen = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

// For an even number of values, this is the upper of the middle two.
template <class Values>
auto median(const Values& values) {
  return quantile(std::vector(values.begin(), values.end()), 0.5);
}

}  // namespace aortc
