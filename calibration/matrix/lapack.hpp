// Dense linear algebra through OpenBLAS, which is loaded on first use and never by the daemon, because it
// starts threads as it loads. A function that needs it throws std::runtime_error if it cannot be loaded.
#pragma once

#include <Eigen/Core>

#include "base/array.hpp"

namespace aortc {

// LAPACK counts its workspace of 2 n^2 values in 32 bits, and this side already takes 6 GB.
inline constexpr size_t kMaxEigenSide = 16'384;

Eigen::MatrixXd to_matrix(const Array& array);
Array to_array(const Eigen::MatrixXd& matrix);

enum class Transpose { neither, left, right };

Eigen::MatrixXd multiply(const Eigen::MatrixXd& left, const Eigen::MatrixXd& right,
                         Transpose transpose = Transpose::neither);

// The product of a matrix with itself, at half the cost. The left or the right factor is transposed.
Eigen::MatrixXd gram(const Eigen::MatrixXd& matrix, Transpose transpose);

struct Eigenmodes {
  Eigen::VectorXd values;   // the largest first
  Eigen::MatrixXd vectors;  // in columns
};

Eigenmodes eigenmodes(Eigen::MatrixXd symmetric);

}  // namespace aortc
