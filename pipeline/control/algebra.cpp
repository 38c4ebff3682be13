#include "pipeline/control/algebra.hpp"

#include <Eigen/LU>
#include <cmath>
#include <map>
#include <numeric>

#include "base/disk_array.hpp"

namespace aortc {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Floats = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const Floats> view(const Array& array) {
  return {array.values.data(), static_cast<Index>(array.shape.at(0)), static_cast<Index>(array.shape.at(1))};
}

Array array_of(Floats matrix) {
  const auto owner = std::make_shared<const Floats>(std::move(matrix));
  return {.shape = {static_cast<size_t>(owner->rows()), static_cast<size_t>(owner->cols())},
          .values = {owner->data(), static_cast<size_t>(owner->size())},
          .owner = owner};
}

// Each kind of product that Eigen is asked for takes seconds to compile, so there are only these two.
Floats times(const Array& left, const Array& right) { return view(left) * view(right); }
MatrixXd times(const MatrixXd& left, const MatrixXd& right) { return left * right; }
MatrixXd solved(const MatrixXd& matrix, const MatrixXd& right) { return matrix.partialPivLu().solve(right); }

// It shares the array's values without owning them.
Array rows_of(const Array& array, Index first, Index count) {
  const size_t width = array.shape.at(1);
  return {
      .shape = {static_cast<size_t>(count), width},
      .values = array.values.subspan(static_cast<size_t>(first) * width, static_cast<size_t>(count) * width)};
}

// The same as times(), but a right factor on disk passes through memory a few rows at a time.
Floats times_in_pieces(const Array& left, const Array& right) {
  if (right.disk_folder.empty()) return times(left, right);
  const Index rows = view(right).rows(), width = view(right).cols();
  const Index step = std::max<Index>(4 * Index{kPieceValues} / width, 1);
  Floats sum = Floats::Zero(view(left).rows(), width);
  for (Index first = 0; first < rows; first += step) {
    const PageRelease pages(right);
    const Index count = std::min(step, rows - first);
    sum += times(array_of(view(left).middleCols(first, count)), rows_of(right, first, count));
  }
  return sum;
}

// A matrix that is made from `source`. If that is on disk so is the result, which is then made a band at a
// time.
Array in_bands(const Array& source, Index rows, Index columns,
               const std::function<void(Index first, Floats& band)>& fill) {
  constexpr Index kBandRows = 256;
  if (source.disk_folder.empty()) {
    Floats whole(rows, columns);
    fill(0, whole);
    return array_of(std::move(whole));
  }
  DiskArrayWriter writer(source.disk_folder, {static_cast<size_t>(rows), static_cast<size_t>(columns)});
  for (Index first = 0; first < rows; first += kBandRows) {
    const PageRelease pages(source);
    Floats band(std::min(kBandRows, rows - first), columns);
    fill(first, band);
    writer.append({band.data(), static_cast<size_t>(band.size())});
  }
  return writer.finish();
}

struct Subsystem {
  std::vector<Index> states, outputs;
};

// Most laws are many small ones side by side, one for each mode, and far cheaper to study apart.
std::vector<Subsystem> subsystems_of(const StateSpace& law) {
  const auto a = view(law.a);
  const auto c = view(law.c);
  std::vector<Index> parent(static_cast<size_t>(a.rows() + c.rows()));  // the states, then the outputs
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](Index node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  const auto nodes = static_cast<Index>(parent.size());
  for (Index node = 0; node < nodes; ++node) {
    for (Index state = 0; state < a.cols(); ++state) {
      if ((node < a.rows() ? a(node, state) : c(node - a.rows(), state)) == 0) continue;
      const Index joined = root(state);
      parent[root(node)] = joined;
    }
  }
  std::map<Index, Subsystem> by_root;
  for (Index state = 0; state < a.rows(); ++state) by_root[root(state)].states.push_back(state);
  for (Index output = 0; output < c.rows(); ++output)
    by_root[root(a.rows() + output)].outputs.push_back(output);
  std::vector<Subsystem> subsystems;
  for (auto& [first, subsystem] : by_root) {
    if (!subsystem.states.empty()) subsystems.push_back(std::move(subsystem));
  }
  return subsystems;
}

// The n-th root of the norm of the n-th power falls to the spectral radius.
double spectral_bound(MatrixXd power) {
  constexpr int kSquarings = 30;
  double log_bound = 0;
  for (int squarings = 0;; ++squarings) {
    const double norm = power.norm();
    if (norm == 0) return 0;
    log_bound += std::ldexp(std::log(norm), -squarings);
    if (log_bound < 0 || squarings == kSquarings) return std::exp(log_bound);
    power /= norm;
    power = times(power, power);
  }
}

// The steady gain of a Kalman predictor that trusts its measurements. Its Riccati equation is solved by
// doubling.
MatrixXd transposed_tracking_gain(const MatrixXd& a, const MatrixXd& c) {
  constexpr int kDoublings = 12;
  const double noise = 1e-6 * c.rowwise().squaredNorm().maxCoeff();
  const MatrixXd identity = MatrixXd::Identity(a.rows(), a.rows());
  MatrixXd step = a.transpose();
  MatrixXd information = times(c.transpose(), c) / noise;
  MatrixXd covariance = identity;
  for (int doublings = 0; doublings < kDoublings && step.norm() > 1e-6; ++doublings) {
    const MatrixXd damping = solved(identity + times(information, covariance), identity);
    const MatrixXd damped = times(damping, step);
    const MatrixXd next = covariance + times(step.transpose(), times(covariance, damped));
    if (!next.allFinite() || next.norm() > 1e12) break;  // an unstable state that no output shows
    covariance = next;
    information += times(times(step, damping), times(information, step.transpose()));
    step = times(step, damped);
  }
  const MatrixXd seen = times(c, covariance);
  return solved(times(seen, c.transpose()) + noise * MatrixXd::Identity(c.rows(), c.rows()),
                times(seen, a.transpose()));
}

}  // namespace

Array with_pseudo_open_loop(const Array& matrix, const Array& interaction) {
  const Index columns = view(matrix).cols(), actuators = view(interaction).cols();
  return in_bands(matrix, view(matrix).rows(), columns + actuators, [&](Index first, Floats& band) {
    const Array rows = rows_of(matrix, first, band.rows());
    band.leftCols(columns) = view(rows);
    band.rightCols(actuators) = -times_in_pieces(rows, interaction);
  });
}

Array with_states(const Array& matrix, const StateSpace& law) {
  const Index inputs = view(matrix).cols();
  const Index outputs = view(law.c).rows();
  const Index states = view(law.a).rows();
  return in_bands(matrix, outputs + states, inputs + states, [&](Index first, Floats& band) {
    // Fills those rows of the band that lie among the rows of these two, which begin at `top`.
    const auto fill = [&](const Array& of_inputs, const Array& of_states, Index top) {
      const Index from = std::max(first, top);
      const Index count = std::min(first + band.rows(), top + view(of_states).rows()) - from;
      if (count <= 0) return;
      if (!of_inputs.values.empty())
        band.block(from - first, 0, count, inputs) =
            times_in_pieces(rows_of(of_inputs, from - top, count), matrix);
      band.block(from - first, inputs, count, states) = view(of_states).middleRows(from - top, count);
    };
    band.setZero();
    fill(law.d, law.c, 0);
    fill(law.b, law.a, outputs);
  });
}

Array least_squares_inverse(const Array& basis) {
  const MatrixXd modes = view(basis).cast<double>().transpose();
  MatrixXd gram = times(modes, modes.transpose());
  // The regularisation is relative to each mode's own size, so that the modes' units do not matter.
  gram.diagonal() =
      gram.diagonal().unaryExpr([](double square) { return square > 0 ? square * (1 + 1e-8) : 1; });
  return array_of(solved(gram, modes).cast<float>());
}

double spectral_bound(const StateSpace& law) {
  double bound = 0;
  for (const Subsystem& part : subsystems_of(law))
    bound = std::max(bound, spectral_bound(view(law.a)(part.states, part.states).cast<double>()));
  return bound;
}

Array tracking_gain(const StateSpace& law) {
  Floats whole = Floats::Zero(view(law.c).cols(), view(law.c).rows());
  for (const Subsystem& part : subsystems_of(law)) {
    if (part.outputs.empty()) continue;
    whole(part.states, part.outputs) =
        transposed_tracking_gain(view(law.a)(part.states, part.states).cast<double>(),
                                 view(law.c)(part.outputs, part.states).cast<double>())
            .transpose()
            .cast<float>();
  }
  // The gain must be finite, because it multiplies zeros in every frame in which no limit acts.
  whole = whole.array().isFinite().select(whole, 0);
  return array_of(std::move(whole));
}

}  // namespace aortc
