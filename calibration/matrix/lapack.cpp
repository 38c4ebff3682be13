#include "calibration/matrix/lapack.hpp"

#include <dlfcn.h>
#include <spdlog/fmt/fmt.h>

#include <csignal>
#include <stdexcept>
#include <vector>

namespace aortc {
namespace {

using Eigen::MatrixXd;
using FloatRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Below this many values, threads spend longer waiting for each other than they save.
constexpr Eigen::Index kThreadedValues = 1'000'000;

// The routines use Fortran's calling convention: every argument by address, then the length of each string.
struct OpenBlas {
  OpenBlas() {
    // OpenBLAS's threads inherit this mask, so signals still go to the thread that waits for them.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    const auto find = [&]<class Function>(Function*& function, const char* name) {
      if (library != nullptr) function = reinterpret_cast<Function*>(dlsym(library, name));
      if (function == nullptr)
        throw std::runtime_error(
            fmt::format("OpenBLAS cannot be loaded ({}); install libopenblas0", dlerror()));
    };
    find(dgemm, "dgemm_");
    find(dsyrk, "dsyrk_");
    find(dsyevd, "dsyevd_");
    find(set_threads, "openblas_set_num_threads");
    int (*get_threads)() = nullptr;
    find(get_threads, "openblas_get_num_threads");
    threads = get_threads();
  }

  void (*dgemm)(const char*, const char*, const int*, const int*, const int*, const double*, const double*,
                const int*, const double*, const int*, const double*, double*, const int*, size_t,
                size_t) = nullptr;
  void (*dsyrk)(const char*, const char*, const int*, const int*, const double*, const double*, const int*,
                const double*, double*, const int*, size_t, size_t) = nullptr;
  void (*dsyevd)(const char*, const char*, const int*, double*, const int*, double*, double*, const int*,
                 int*, const int*, int*, size_t, size_t) = nullptr;
  void (*set_threads)(int) = nullptr;
  int threads = 1;
};

const OpenBlas& openblas_for(Eigen::Index values) {
  static const OpenBlas library;
  library.set_threads(values < kThreadedValues ? 1 : library.threads);
  return library;
}

int rows_of(const MatrixXd& matrix) { return static_cast<int>(matrix.rows()); }
int columns_of(const MatrixXd& matrix) { return static_cast<int>(matrix.cols()); }

constexpr double kOne = 1, kZero = 0;

}  // namespace

MatrixXd to_matrix(const Array& array) {
  return Eigen::Map<const FloatRows>(array.values.data(), static_cast<Eigen::Index>(array.shape.at(0)),
                                     static_cast<Eigen::Index>(array.shape.at(1)))
      .cast<double>();
}

Array to_array(const MatrixXd& matrix) {
  std::vector<float> values(static_cast<size_t>(matrix.size()));
  Eigen::Map<FloatRows>(values.data(), matrix.rows(), matrix.cols()) = matrix.cast<float>();
  return Array::from({static_cast<size_t>(matrix.rows()), static_cast<size_t>(matrix.cols())},
                     std::move(values));
}

MatrixXd multiply(const MatrixXd& left, const MatrixXd& right, Transpose transpose) {
  const bool turn_left = transpose == Transpose::left, turn_right = transpose == Transpose::right;
  const int left_rows = rows_of(left), right_rows = rows_of(right);
  const int rows = turn_left ? columns_of(left) : left_rows;
  const int depth = turn_left ? left_rows : columns_of(left);
  const int columns = turn_right ? right_rows : columns_of(right);
  if (depth != (turn_right ? columns_of(right) : right_rows))
    throw std::logic_error("the shapes of a product's factors do not fit");
  MatrixXd product = MatrixXd::Zero(rows, columns);
  if (product.size() == 0 || depth == 0) return product;
  openblas_for(left.size() + right.size())
      .dgemm(turn_left ? "T" : "N", turn_right ? "T" : "N", &rows, &columns, &depth, &kOne, left.data(),
             &left_rows, right.data(), &right_rows, &kZero, product.data(), &rows, 1, 1);
  return product;
}

MatrixXd gram(const MatrixXd& matrix, Transpose transpose) {
  const bool of_columns = transpose == Transpose::left;
  const int rows = rows_of(matrix);
  const int side = of_columns ? columns_of(matrix) : rows;
  const int depth = of_columns ? rows : columns_of(matrix);
  MatrixXd product = MatrixXd::Zero(side, side);
  if (matrix.size() == 0) return product;
  openblas_for(matrix.size())
      .dsyrk("L", of_columns ? "T" : "N", &side, &depth, &kOne, matrix.data(), &rows, &kZero, product.data(),
             &side, 1, 1);
  for (int column = 1; column < side; ++column)
    product.col(column).head(column) = product.row(column).head(column).transpose();
  return product;
}

Eigenmodes eigenmodes(MatrixXd symmetric) {
  if (static_cast<size_t>(symmetric.rows()) > kMaxEigenSide) {
    throw std::runtime_error(
        fmt::format("found {} modes to solve for, expected at most {}", symmetric.rows(), kMaxEigenSide));
  }
  const int side = rows_of(symmetric);
  Eigenmodes modes{Eigen::VectorXd(side), std::move(symmetric)};
  if (side == 0) return modes;
  const int reals = 1 + 128 * side + 2 * side * side;  // LAPACK's minimum, plus space for blocking
  const int integers = 3 + 5 * side;
  std::vector<double> real_work(reals);
  std::vector<int> integer_work(integers);
  int failure = 0;
  openblas_for(modes.vectors.size())
      .dsyevd("V", "L", &side, modes.vectors.data(), &side, modes.values.data(), real_work.data(), &reals,
              integer_work.data(), &integers, &failure, 1, 1);
  if (failure != 0) throw std::runtime_error(fmt::format("LAPACK's dsyevd failed with code {}", failure));
  modes.values.reverseInPlace();
  modes.vectors.rowwise().reverseInPlace();
  return modes;
}

}  // namespace aortc
