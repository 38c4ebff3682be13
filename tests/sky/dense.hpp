// Just enough dense algebra for the synthetic telescope. Tests are built without optimisation, so with Eigen
// here the linker would give the code under test slow copies of its templates too.
#pragma once

#include <algorithm>
#include <vector>

#include "base/array.hpp"

namespace aortc::test {

struct Dense {
  Dense() = default;
  Dense(size_t row_count, size_t column_count)
      : rows(row_count), columns(column_count), values(rows * columns) {}

  double* operator[](size_t row) { return values.data() + row * columns; }
  const double* operator[](size_t row) const { return values.data() + row * columns; }
  Array array() const { return Array::from({rows, columns}, {values.begin(), values.end()}); }

  size_t rows = 0, columns = 0;
  std::vector<double> values;
};

inline double dot(const double* one, const double* other, size_t count) {
  double sum = 0;
  for (size_t at = 0; at < count; ++at) sum += one[at] * other[at];
  return sum;
}

inline Dense transposed(const Dense& matrix) {
  Dense result(matrix.columns, matrix.rows);
  for (size_t at = 0; at < matrix.values.size(); ++at)
    result[at % matrix.columns][at / matrix.columns] = matrix.values[at];
  return result;
}

inline Dense operator*(const Dense& left, const Dense& right) {
  const Dense columns = transposed(right);
  Dense result(left.rows, right.columns);
  for (size_t row = 0; row < left.rows; ++row) {
    for (size_t at = 0; at < right.columns; ++at) result[row][at] = dot(left[row], columns[at], left.columns);
  }
  return result;
}

// The least-squares inverse of a tall matrix, with a ridge relative to the largest squared column.
inline Dense damped_inverse(const Dense& matrix, double ridge) {
  Dense inverse = transposed(matrix), normal = inverse * matrix;
  double largest = 0;
  for (size_t at = 0; at < normal.rows; ++at) largest = std::max(largest, normal[at][at]);
  for (size_t at = 0; at < normal.rows; ++at) normal[at][at] += ridge * largest;
  for (size_t pivot = 0; pivot < normal.rows; ++pivot) {
    for (size_t row = 0; row < normal.rows; ++row) {
      const double factor = (normal[row][pivot] - (row == pivot ? 1 : 0)) / normal[pivot][pivot];
      for (Dense* side : {&inverse, &normal}) {
        double *to = (*side)[row], *from = (*side)[pivot];
        for (size_t at = 0; at < side->columns; ++at) to[at] -= factor * from[at];
      }
    }
  }
  return inverse;
}

}  // namespace aortc::test
