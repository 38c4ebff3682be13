#include "adapt/loop_model.hpp"

#include <spdlog/fmt/fmt.h>

#include <Eigen/IterativeLinearSolvers>

#include "pipeline/control/adapted_law.hpp"
#include "pipeline/control/integrator.hpp"
#include "pipeline/mirror/basis.hpp"

namespace aortc::adapt {
namespace {

constexpr char kBasisKey[] = "reconstructor.modes_to_commands";

ModeLaw law_on_residual(const TransferFunction& function, double sign, const Series& fed_back_lag) {
  const auto scaled = [&](const std::vector<double>& taps) {
    return Series(Eigen::Map<const Series>(taps.data(), std::ssize(taps)) / function.denominator[0]);
  };
  const Series numerator = sign * scaled(function.numerator);
  return {LawKind::operators, numerator,
          polynomial_sum(scaled(function.denominator), polynomial_product(-numerator, fed_back_lag))};
}

Array padded_rows(const std::vector<Series>& rows) {
  const Eigen::Index width = std::ranges::max(rows, {}, &Series::size).size();
  std::vector<float> values(rows.size() * width);
  for (size_t row = 0; row < rows.size(); ++row)
    Eigen::Map<Eigen::VectorXf>(&values[row * width], rows[row].size()) = rows[row].cast<float>();
  return Array::from({rows.size(), static_cast<size_t>(width)}, std::move(values));
}

}  // namespace

bool Overlay::changes_laws() const {
  return std::ranges::any_of(laws, [](const ModeLaw& law) { return law.kind != LawKind::operators; });
}

LoopModel::LoopModel(const Settings& settings) : fed_back_lag(Series::Zero(1)) {
  constexpr size_t kFewestFrames = 2048, kMostFrames = 8192, kMostValues = size_t{1} << 24;
  constexpr double kBlockS = 2, kLeakOfFilters = 1e-3;
  if (!settings.has(kBasisKey)) {
    settings.fail(kBasisKey,
                  "found none, expected a basis to adapt mode by mode: `aortc calibrate matrix "
                  "--basis svd` makes one");
  }
  const ControlLaw& law = configured_control_law(settings);
  if (law.transfer_functions == nullptr)
    settings.fail("controller.type", fmt::format("found {}, expected integrator or iir", law.name));
  modes = configured_basis(settings).shape[1];
  if (modes > kMaxAdaptedModes)
    settings.fail(kBasisKey, fmt::format("found {} modes, expected at most {}", modes, kMaxAdaptedModes));
  rate_hz = settings.number("rate_hz");
  block_frames = std::max(
      kFewestFrames, std::min({static_cast<size_t>(kBlockS * rate_hz), kMostFrames, kMostValues / modes}));
  if (settings.has("controller.pseudo_open_loop")) {
    guess.delay_frames = settings.number("controller.pseudo_open_loop.delay_frames");
    fed_back_lag = lag_taps(guess.delay_frames);
  }

  for (const std::string& name : settings.names("sensors"))
    operators.sensor_saturates =
        operators.sensor_saturates || settings.text("sensors." + name + ".type") != "vector";
  operators.are_integrators = &law == &kIntegratorLaw;
  operators.leaks.assign(modes, kLeakOfFilters);
  if (operators.are_integrators)
    std::ranges::copy(settings.vector("controller.leak", modes, "mode"), operators.leaks.begin());
  signs.resize(static_cast<Eigen::Index>(modes));
  for (const TransferFunction& function :
       law.transfer_functions(settings, law.gains(settings, modes, "mode"))) {
    // Any law that corrects has negative feedback at low frequencies, which gives the matrix's sign.
    const ModeLaw as_given = law_on_residual(function, 1, Series::Zero(1));
    const float sign = as_given.numerator.sum() < 0 ? -1 : 1;
    signs[std::ssize(operators.laws)] = sign;
    operators.laws.push_back(law_on_residual(function, sign, fed_back_lag));
  }
}

std::vector<ModeLaw> LoopModel::running_laws(const Settings& settings) const {
  std::vector<ModeLaw> laws;
  for (const TransferFunction& function : adapted_functions(settings, modes))
    laws.push_back(law_on_residual(function, signs[std::ssize(laws)], fed_back_lag));
  return laws.empty() ? operators.laws : laws;
}

Overlay LoopModel::plain_overlay() const {
  return {.laws = operators.laws,
          .plants = std::vector(modes, guess),
          .held_modes = Series::Zero(static_cast<Eigen::Index>(modes))};
}

Values LoopModel::values_of(const Overlay& overlay, const Eigen::ArrayXf& held_products) const {
  std::vector<Series> numerators, denominators;
  std::vector<float> biases;
  for (Eigen::Index mode = 0; const ModeLaw& law : overlay.laws) {
    numerators.emplace_back(signs[mode] * law.numerator);
    denominators.push_back(polynomial_sum(law.denominator, polynomial_product(law.numerator, fed_back_lag)));
    // The law then acts on what the sensor sees beyond the held shape, and moves the mirror about that shape.
    biases.push_back(static_cast<float>(overlay.held_modes[mode] * law.denominator.sum() +
                                        held_products[mode] * law.numerator.sum()));
    ++mode;
  }
  Values values;
  if (overlay.changes_laws()) {
    values[kAdaptedNumeratorKey] = padded_rows(numerators);
    values[kAdaptedDenominatorKey] = padded_rows(denominators);
  }
  if (!overlay.probe_sizes.empty()) values[kProbeKey] = Array::from({modes}, overlay.probe_sizes);
  if (!all_zero(biases)) values[kBiasKey] = Array::from({modes}, std::move(biases));
  return values;
}

NcpaModes ncpa_modes(const Settings& settings, const LoopModel& model) {
  constexpr Eigen::Index kMostIterations = 200;
  constexpr float kTolerance = 1e-4F;
  const auto modes = static_cast<Eigen::Index>(model.modes);
  if (!settings.has("adapt.ncpa")) return {Series::Zero(modes)};
  using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Array array = configured_basis(settings);
  const auto actuators = static_cast<Eigen::Index>(array.shape[0]);
  Eigen::MatrixXf basis = Eigen::Map<const Rows>(array.values.data(), actuators, modes);
  for (Eigen::Index mode = 0; mode < modes; ++mode) {
    if (!model.operators.controls(mode)) basis.col(mode).setZero();
  }
  const std::vector<float> values = settings.vector("adapt.ncpa", array.shape[0], "actuator");
  const Eigen::Map<const Eigen::VectorXf> shape(values.data(), actuators);
  if (shape.isZero(0)) return {Series::Zero(modes)};

  // Inverting a basis of thousands of modes would take minutes.
  Eigen::LeastSquaresConjugateGradient<Eigen::MatrixXf, Eigen::IdentityPreconditioner> solver;
  const Eigen::VectorXf sizes = basis.colwise().norm().cwiseMax(std::numeric_limits<float>::min());
  basis *= sizes.cwiseInverse().asDiagonal();
  solver.setMaxIterations(kMostIterations).setTolerance(kTolerance).compute(basis);
  const Eigen::VectorXf fitted = solver.solve(shape);
  return {fitted.cwiseQuotient(sizes).cast<double>(), (basis * fitted - shape).norm() / shape.norm()};
}

}  // namespace aortc::adapt
