// Remembers which matrix something was made from, such as a bank on the GPU, so that it is not made twice.
#pragma once

#include <memory>

#include "base/array.hpp"

namespace aortc {

// It does not keep the matrix alive, since that may take hundreds of megabytes.
class HeldMatrix {
 public:
  // Calls upload(), unless it was last called for this matrix.
  template <class Upload>
  void update(const Array& matrix, Upload upload) {
    // Once the old values are freed, another matrix may have their address.
    if (values_ == matrix.values.data() && !owner_.expired()) return;
    owner_.reset();  // An upload that throws leaves neither matrix whole.
    upload();
    values_ = matrix.values.data();
    owner_ = matrix.owner;
  }

 private:
  const float* values_ = nullptr;
  std::weak_ptr<const void> owner_;
};

}  // namespace aortc
