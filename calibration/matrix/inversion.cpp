#include "calibration/matrix/inversion.hpp"

#include <cmath>

#include "calibration/matrix/lapack.hpp"

namespace aortc {

// Diagonalises the smaller normal matrix, which is several times faster than an SVD. That squares the
// condition number, but doubles have enough digits for it down to kLeastCut.
Inversion invert(const Array& interaction, const std::function<Regularisation(double)>& choose,
                 const std::function<void()>& after_each_stage) {
  const Eigen::MatrixXd response = to_matrix(interaction);
  const bool tall = response.rows() >= response.cols();
  Eigen::MatrixXd normal = gram(response, tall ? Transpose::left : Transpose::right);
  after_each_stage();
  auto [squares, vectors] = eigenmodes(std::move(normal));
  after_each_stage();

  const double largest_square = squares.size() > 0 ? squares[0] : 0;
  const Regularisation regularisation = choose(std::sqrt(largest_square));
  Inversion inversion{.regularisation = regularisation};
  const double floor = std::pow(std::max(regularisation.cut, kLeastCut), 2) * largest_square;
  for (const double square : squares) {
    inversion.singular_values.push_back(static_cast<float>(std::sqrt(std::max(square, 0.0))));
    if (square > floor) ++inversion.modes;
  }
  if (regularisation.most_modes > 0) inversion.modes = std::min(inversion.modes, regularisation.most_modes);

  const double damping = std::pow(regularisation.tikhonov, 2) * largest_square;
  vectors.conservativeResize(Eigen::NoChange, static_cast<Eigen::Index>(inversion.modes));
  for (Eigen::Index mode = 0; mode < vectors.cols(); ++mode)
    vectors.col(mode) /= std::sqrt(squares[mode] + damping);
  const Eigen::MatrixXd inverse_normal = gram(vectors, Transpose::right);
  Eigen::MatrixXd control = tall ? multiply(inverse_normal, response, Transpose::right)
                                 : multiply(response, inverse_normal, Transpose::left);
  // An actuator that no sensor sees gets an exact row of zeros, since an integrator would accumulate even
  // rounding errors.
  for (Eigen::Index actuator = 0; actuator < response.cols(); ++actuator) {
    if (response.col(actuator).isZero(0)) control.row(actuator).setZero();
  }
  inversion.control = to_array(control);
  after_each_stage();
  return inversion;
}

ModalFactors singular_modes(const Inversion& inversion) {
  const Eigen::MatrixXd control = to_matrix(inversion.control);
  const Eigen::MatrixXd shapes = eigenmodes(gram(control, Transpose::right))
                                     .vectors.leftCols(static_cast<Eigen::Index>(inversion.modes));
  const double norm = std::sqrt(static_cast<double>(control.rows()));
  return {to_array(shapes * norm), to_array(multiply(shapes, control, Transpose::left) / norm)};
}

}  // namespace aortc
