// Both banks of one of the graph engine's matrices on the GPU. Each band's columns are a block of their own.
#pragma once

#include <array>
#include <numeric>
#include <vector>

#include "gpu/cuda/graph/launcher.hpp"
#include "gpu/cuda/runtime/uploader.hpp"
#include "gpu/plan/bands.hpp"
#include "gpu/plan/table_layout.hpp"
#include "pipeline/product/held_matrix.hpp"

namespace aortc {

// The matrix may have no values.
class DeviceMatrix {
 public:
  DeviceMatrix(const Array& matrix, std::span<const Band> bands)
      : rows_(matrix.values.empty() ? 0 : matrix.shape[0]) {
    for (const Band& band : bands) add_block(band.columns);
  }

  // One block has all the columns, in their order.
  explicit DeviceMatrix(const Array& matrix) : DeviceMatrix(matrix, {}) {
    std::vector<uint32_t> columns(rows_ == 0 ? 0 : matrix.shape[1]);
    std::iota(columns.begin(), columns.end(), 0U);
    add_block(std::move(columns));
  }

  void upload(Uploader& uploader, const Array& matrix, int bank) {
    if (rows_ == 0) return;
    held_[bank].update(matrix, [&] {
      for (const Block& block : blocks_)
        uploader.copy_columns(block.banks[bank].data(), block.pitch, matrix, block.columns);
    });
  }

  MatrixBanks banks(size_t band = 0) const {
    const Block& block = blocks_[band];
    return {{block.banks[0].data(), block.banks[1].data()},
            static_cast<int>(rows_),
            static_cast<int>(block.columns.size()),
            static_cast<int>(block.pitch)};
  }

 private:
  struct Block {
    std::vector<uint32_t> columns;
    size_t pitch;
    std::array<DeviceArray<float>, 2> banks;
  };

  void add_block(std::vector<uint32_t> columns) {
    const size_t pitch = whole_words(columns.size());
    blocks_.push_back(
        {std::move(columns), pitch, {DeviceArray<float>(rows_ * pitch), DeviceArray<float>(rows_ * pitch)}});
  }

  size_t rows_;
  std::vector<Block> blocks_;
  std::array<HeldMatrix, 2> held_;
};

}  // namespace aortc
