// Some columns of a matrix as the CPU engine's kernel reads them: a packed copy, or the matrix itself.
#pragma once

#include "pipeline/product/aligned_values.hpp"
#include "pipeline/product/matrix_scales.hpp"
#include "pipeline/product/row_kernels.hpp"

namespace aortc {

class StoredMatrix : public MatrixScales {
 public:
  // Unless the chunks are packed, the precision must be float32 and the matrix must outlive this.
  StoredMatrix(const Array& matrix, const ColumnChunks& chunks, Precision precision);
  StoredMatrix(StoredMatrix&&) = default;

  const StoredRows& rows() const noexcept { return rows_; }

 private:
  // At most one of these has values.
  AlignedValues<float> full_;
  AlignedValues<uint16_t> half_;
  StoredRows rows_;
};

}  // namespace aortc
