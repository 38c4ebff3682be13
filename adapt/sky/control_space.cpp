#include "adapt/sky/control_space.hpp"

#include <Eigen/Cholesky>
#include <random>

#include "adapt/sky/series.hpp"
#include "base/quantile.hpp"
#include "pipeline/mirror/actuator_map.hpp"
#include "pipeline/mirror/basis.hpp"
#include "pipeline/mirror/coupling.hpp"

namespace aortc::adapt {
namespace {

using Eigen::MatrixXf;

constexpr Eigen::Index kSketchColumns = 256;
// Both are relative to a typical diagonal element, and well above float32's rounding.
constexpr float kBasisRidge = 1e-4F, kMatrixRidge = 1e-4F;
constexpr int kRidgePasses = 3;

// A matrix S for which S S' is the identity: exactly if that is cheap, and otherwise on average.
MatrixXf sketch_of(Eigen::Index rows) {
  if (rows <= kSketchColumns) return MatrixXf::Identity(rows, rows);
  std::mt19937 bits(1);
  MatrixXf signs(rows, kSketchColumns);
  for (float& sign : signs.reshaped()) sign = bits() % 2 == 0 ? 1 : -1;
  return signs / std::sqrt(static_cast<float>(kSketchColumns));
}

// Replaces the lower triangle by the Cholesky factor of the matrix plus a ridge. Returns the ridge, which is
// raised where rounding has left the sum indefinite.
float factor_with_ridge(MatrixXf& gram, float ridge) {
  const Eigen::VectorXf diagonal = gram.diagonal();
  gram.triangularView<Eigen::StrictlyUpper>() = gram.transpose();
  for (;; ridge *= 10) {
    gram.diagonal() = diagonal.array() + ridge;
    if (Eigen::LLT<Eigen::Ref<MatrixXf>>(gram).info() == Eigen::Success || !std::isfinite(ridge))
      return ridge;
    gram.triangularView<Eigen::StrictlyLower>() = gram.transpose();
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the columns are written through this view.
void solve_with_factor(const MatrixXf& factor, Eigen::Ref<MatrixXf> columns) {
  factor.triangularView<Eigen::Lower>().solveInPlace(columns);
  factor.transpose().triangularView<Eigen::Upper>().solveInPlace(columns);
}

// The lower triangle of columns' * columns.
MatrixXf gram_of(const Eigen::Ref<const MatrixXf>& columns) {
  MatrixXf gram = MatrixXf::Zero(columns.cols(), columns.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(columns.transpose());
  return gram;
}

}  // namespace

ControlSpace::ControlSpace(const Settings& settings) {
  read_shapes(settings);
  find_duals();
  leverages_ = shapes_.cwiseProduct(duals()).rowwise().sum();
  seen_leverages_ = leverages_;
  seen_shares_.setOnes(shapes_.cols());
  noise_levels_.setOnes(shapes_.rows());
  study_matrix(settings);
}

void ControlSpace::read_shapes(const Settings& settings) {
  const Array basis = configured_basis(settings);
  shapes_ = Eigen::Map<const Matrix>(basis.values.data(), basis.shape[0], basis.shape[1]);
  for (Eigen::Index first = 0; const std::string& name : settings.names("mirrors")) {
    const ActuatorMap map(settings, "mirrors." + name);
    const MirrorRows& mirror = mirrors_.emplace_back(name, first, map.actuators());
    first += mirror.actuators;
    const Coupling coupling(settings, "mirrors." + name, map);
    if (!coupling.acts()) continue;
    for (auto mode : shapes_.middleRows(mirror.first, mirror.actuators).colwise()) {
      Eigen::VectorXf shape = mode;
      coupling.apply({shape.data(), map.actuators()});
      mode = shape;
    }
  }
  Eigen::RowVectorXd squares = Eigen::RowVectorXd::Zero(shapes_.cols());
  for (const auto& row : shapes_.rowwise()) squares += row.cast<double>().cwiseAbs2();
  mode_sizes_ = squares.cwiseSqrt().cast<float>().transpose();
  const Eigen::VectorXf scales = (mode_sizes_.array() > 0).select(mode_sizes_.cwiseInverse(), 0);
  shapes_.array().rowwise() *= scales.transpose().array();
}

void ControlSpace::find_duals() {
  const MatrixXf sketch = sketch_of(shapes_.cols());
  const MatrixXf there = shapes_ * sketch;
  const MatrixXf back = shapes_.transpose() * there;
  if (back.isApprox(sketch, 1e-2F)) return;
  MatrixXf gram = MatrixXf::Zero(shapes_.cols(), shapes_.cols());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(shapes_.transpose());
  factor_with_ridge(gram, kBasisRidge);
  duals_ = shapes_;
  solve_with_factor(gram, duals_.transpose());
}

void ControlSpace::study_matrix(const Settings& settings) {
  // The products of a state-space law are its inputs, and not the modes.
  if (!settings.has("reconstructor.matrix") || settings.text("controller.type") == "state_space") return;
  const Array given = settings.array("reconstructor.matrix");
  const Eigen::Index modes = shapes_.cols();
  const size_t slopes = given.values.size() / modes;
  const Array matrix = settings.matrix("reconstructor.matrix", modes, slopes, "(modes, slopes)");
  const Eigen::Map<const MatrixXf> transposed(matrix.values.data(), slopes, modes);

  seen_factor_ = gram_of(transposed);
  seen_factor_.array().rowwise() *= mode_sizes_.transpose().array();
  seen_factor_.array().colwise() *= mode_sizes_.array();
  const Eigen::VectorXf diagonal = seen_factor_.diagonal();
  const float typical = std::max({static_cast<float>(median(diagonal)), 1e-3F * diagonal.mean(), 1e-30F});
  seen_ridge_ = factor_with_ridge(seen_factor_, kMatrixRidge * typical);

  const MatrixXf sketch = sketch_of(modes);
  const MatrixXf dropped = sketch - seen_part(sketch);
  seen_shares_ -= sketch.cwiseProduct(dropped).rowwise().sum();
  const MatrixXf of_shapes = shapes_ * dropped, of_duals = duals() * dropped;
  seen_leverages_ = (leverages_ - of_shapes.cwiseProduct(of_duals).rowwise().sum()).cwiseMax(0);

  const MatrixXf noise = mode_sizes_.asDiagonal() * MatrixXf(transposed.transpose() * sketch_of(slopes));
  const MatrixXf commands = shapes_ * noise;
  noise_levels_ = commands.rowwise().squaredNorm().cwiseQuotient(leverages_.cwiseMax(1e-30F));
}

MatrixXf ControlSpace::seen_part(const MatrixXf& modal) const {
  if (seen_factor_.size() == 0) return modal;
  // Each pass keeps what the matrix cannot give, and shrinks the rest by its eigenvalue over the ridge.
  MatrixXf dropped = modal;
  for (int pass = 0; pass < kRidgePasses; ++pass) {
    dropped *= seen_ridge_;
    solve_with_factor(seen_factor_, dropped);
  }
  return modal - dropped;
}

}  // namespace aortc::adapt
