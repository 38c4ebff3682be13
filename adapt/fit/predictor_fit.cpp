#include "adapt/fit/predictor_fit.hpp"

#include <Eigen/Cholesky>
#include <numbers>

#include "adapt/fit/nearest_point.hpp"

namespace aortc::adapt {
namespace {

constexpr Eigen::Index kFrequencies = 257;
// The real part is held at the first of these, and may fall to the second. That leaves room for what it does
// between the frequencies, and keeps a loop at the edge of its margins from ringing.
constexpr double kAimedRealPart = 0.12, kLeastRealPart = 0.08;
constexpr double kMemoryRetention = 0.7;

// It fails if the data have no signal.
Eigen::LLT<Eigen::MatrixXd> factorised(const NormalEquations& equations, Eigen::Index taps) {
  constexpr double kRidge = 1e-10;
  Eigen::MatrixXd gram = equations.gram.topLeftCorner(taps, taps);
  gram.diagonal() *= 1 + kRidge;
  return gram.llt();
}

}  // namespace

NormalEquations::NormalEquations(const ModeData& data, const Stretches& stretches) {
  const Series lagged = filtered(data.open_loop, lag_taps(data.plant.delay_frames));
  gram = lag_covariance(lagged, stretches, kPredictorTaps);
  const Series lag = lag_taps(data.plant.delay_frames);
  const double charge = data.distortion * static_cast<double>(frame_count(stretches));
  const double beside = charge * lag.head(lag.size() - 1).dot(lag.tail(lag.size() - 1));
  gram.diagonal().array() += charge * lag.squaredNorm();
  gram.diagonal(1).array() += beside;
  gram.diagonal(-1).array() += beside;
  cross = lag_products(data.open_loop, lagged, stretches, kPredictorTaps);
  energy = lag_products(data.open_loop, data.open_loop, stretches, 1)[0];
}

void NormalEquations::add(const NormalEquations& other, double weight) {
  gram += weight * other.gram;
  cross += weight * other.cross;
  energy += weight * other.energy;
}

double NormalEquations::sum_of_squares(const Series& taps) const {
  const Eigen::Index size = taps.size();
  return energy + taps.dot(gram.topLeftCorner(size, size) * taps - 2 * cross.head(size));
}

PredictorFit::PredictorFit(double delay_frames) : delay_frames_(delay_frames) {
  const Eigen::MatrixXd phases = Series::LinSpaced(kFrequencies, 0, -std::numbers::pi) *
                                 Series::LinSpaced(kPredictorTaps, 0, kPredictorTaps - 1).transpose();
  cosines_ = phases.array().cos();
  sines_ = phases.array().sin();
  const auto response = [&](double frames) {
    const Series taps = lag_taps(frames);
    Eigen::ArrayXcd values(kFrequencies);
    values.real() = cosines_.leftCols(taps.size()) * taps;
    values.imag() = sines_.leftCols(taps.size()) * taps;
    return values;
  };
  lag_ = response(delay_frames);
  for (const double frames : margin_delays(delay_frames)) margin_lags_.push_back(response(frames));
}

std::optional<ModeLaw> PredictorFit::fit(const ModeData& data, const Stretches& training,
                                         const Stretches& test, const PredictorBounds& bounds,
                                         NormalEquations& memory) const {
  constexpr Eigen::Index kFewTaps = 10;
  constexpr double kClearlyBetter = 0.9;
  const NormalEquations fresh(data, training), held_out(data, test);
  NormalEquations all = memory;
  all.add(fresh);

  // The length and the memory are chosen without the margins, which take far longer.
  const auto trial = [&](const NormalEquations& equations, Eigen::Index taps) {
    const auto factor = factorised(equations, taps);
    return factor.info() == Eigen::Success ? held_out.sum_of_squares(factor.solve(equations.cross.head(taps)))
                                           : INFINITY;
  };
  if (trial(fresh, kPredictorTaps) < kClearlyBetter * trial(all, kPredictorTaps)) all = fresh;
  const Eigen::Index length = trial(all, kFewTaps) < trial(all, kPredictorTaps) ? kFewTaps : kPredictorTaps;
  const auto taps =
      fit_with_margins(all, length, data.plant.optical_gain / bounds.assumed_gain, bounds.most_retention);

  memory = {};
  if (!taps) return std::nullopt;
  memory.add(all, kMemoryRetention);
  memory.add(held_out, kMemoryRetention);
  return ModeLaw{LawKind::predictor, *taps / bounds.assumed_gain,
                 polynomial_sum(Series::Ones(1), polynomial_product(-*taps, lag_taps(delay_frames_)))};
}

std::optional<Series> PredictorFit::fit_with_margins(const NormalEquations& equations, Eigen::Index taps,
                                                     double gain_ratio, double most_retention) const {
  constexpr int kMostFaces = 120;
  constexpr double kRetentionTolerance = 1e-6;
  const auto factor = factorised(equations, taps);
  if (factor.info() != Eigen::Success) return std::nullopt;
  const auto cosines = cosines_.leftCols(taps), sines = sines_.leftCols(taps);
  // The error of the model, r * D' - D, with a column for each corner.
  Eigen::ArrayXXd real_errors(kFrequencies, 2 * margin_lags_.size()), imaginary_errors = real_errors;
  Eigen::Index corner = 0;
  for (const Eigen::ArrayXcd& lag : margin_lags_) {
    for (const double gain_factor : {kLeastGainFactor, kMostGainFactor}) {
      real_errors.col(corner) = gain_factor * gain_ratio * lag.real() - lag_.real();
      imaginary_errors.col(corner++) = gain_factor * gain_ratio * lag.imag() - lag_.imag();
    }
  }
  Eigen::Index frequency = 0;
  const auto lowest_real_part = [&](const Series& predictor) {
    const Eigen::ArrayXd real = cosines * predictor, imaginary = sines * predictor;
    const Eigen::ArrayXXd parts = real_errors.colwise() * real - imaginary_errors.colwise() * imaginary;
    const double lowest = parts.colwise().minCoeff().minCoeff(&corner);
    parts.col(corner).minCoeff(&frequency);
    return 1 + lowest;
  };

  const auto retains_too_much = [&](const Series& predictor) {
    return predictor.sum() > most_retention + kRetentionTolerance;
  };

  // In the coordinates U * w, where gram = L * U, the sum of squares is the distance from the free optimum.
  const auto breached = [&](const Series& point) -> std::optional<HalfSpace> {
    const Series predictor = factor.matrixU().solve(point);
    if (retains_too_much(predictor))
      return HalfSpace{factor.matrixL().solve(-Series::Ones(taps)), -most_retention};
    if (lowest_real_part(predictor) >= kLeastRealPart) return std::nullopt;
    const Series normal = real_errors(frequency, corner) * cosines.row(frequency) -
                          imaginary_errors(frequency, corner) * sines.row(frequency);
    return HalfSpace{factor.matrixL().solve(normal), kAimedRealPart - 1};
  };
  const Series best = factor.matrixU().solve(
      nearest_point(factor.matrixL().solve(equations.cross.head(taps)), breached, kMostFaces));
  if (!best.allFinite() || retains_too_much(best) || lowest_real_part(best) < kLeastRealPart)
    return std::nullopt;
  return best;
}

}  // namespace aortc::adapt
