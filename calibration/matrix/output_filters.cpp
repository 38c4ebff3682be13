#include "calibration/matrix/output_filters.hpp"

#include <spdlog/fmt/fmt.h>

#include <array>

#include "calibration/matrix/lapack.hpp"

namespace aortc::calibration {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;

constexpr Index kImpulseFrames = 9;

// The values in rows of this length, whatever axes of length 1 they came with.
MatrixXd in_rows_of(Array array, size_t columns) {
  array.shape = {array.values.size() / columns, columns};
  return to_matrix(array);
}

// A row for each output, or one for all. A column is a table only if it has a value for each output.
MatrixXd taps_by_output(const Settings& settings, const char* key) {
  const Array taps = settings.array(key);
  const ArrayShape axes = squeezed(taps.shape);
  if (axes.size() == 2) return in_rows_of(taps, axes[1]);
  const bool is_column = taps.shape.back() == 1 && settings.has("reconstructor.matrix") &&
                         settings.array("reconstructor.matrix").shape.at(0) == taps.values.size();
  return in_rows_of(taps, is_column ? 1 : taps.values.size());
}

std::vector<double> taps_of_output(const MatrixXd& taps, Index output) {
  const auto row = taps.row(taps.rows() == 1 ? 0 : output);
  return {row.begin(), row.end()};
}

double iir_strength(std::vector<double> response, const std::vector<double>& denominator) {
  response.resize(kImpulseFrames);
  double strength = 0;
  for (size_t frame = 0; frame < response.size(); ++frame) {
    for (size_t lag = 1; lag <= frame && lag < denominator.size(); ++lag)
      response[frame] -= denominator[lag] * response[frame - lag];
    response[frame] /= denominator[0];
    strength += std::abs(response[frame]);
  }
  return strength;
}

std::optional<OutputFilters> iir_filters(const Settings& settings, Index outputs) {
  const MatrixXd numerators = taps_by_output(settings, "controller.numerator");
  const MatrixXd denominators = taps_by_output(settings, "controller.denominator");
  const Index old_outputs = std::max(numerators.rows(), denominators.rows());
  const auto has_rows = [&](const MatrixXd& taps) { return taps.rows() == 1 || taps.rows() == old_outputs; };
  if (old_outputs == 1 || old_outputs == outputs || !has_rows(numerators) || !has_rows(denominators))
    return std::nullopt;
  OutputFilters filters;
  for (Index at = 0; at < old_outputs; ++at)
    filters.strengths.push_back(
        iir_strength(taps_of_output(numerators, at), taps_of_output(denominators, at)));
  filters.for_all = [=](size_t chosen) {
    return Values{{"controller.numerator", taps_of_output(numerators, static_cast<Index>(chosen))},
                  {"controller.denominator", taps_of_output(denominators, static_cast<Index>(chosen))}};
  };
  return filters;
}

struct StateSpaceMatrices {
  MatrixXd a, b, c, d;

  // The states that lead to an output.
  std::vector<Index> states_of(Index output) const {
    std::vector<bool> is_found(a.rows());
    std::vector<Index> states;
    const auto add = [&](const MatrixXd& matrix, Index row) {
      for (Index state = 0; state < a.rows(); ++state) {
        if (matrix(row, state) == 0 || is_found[state]) continue;
        is_found[state] = true;
        states.push_back(state);
      }
    };
    add(c, output);
    for (size_t followed = 0; followed < states.size();) add(a, states[followed++]);
    std::ranges::sort(states);
    return states;
  }

  // The system from an input to the output of the same number, if no other input reaches that output.
  std::optional<StateSpaceMatrices> part_of(Index output) const {
    std::vector<Index> states = states_of(output);
    if (b.cols() != c.rows()) return std::nullopt;
    Eigen::RowVectorXd inputs = b(states, Eigen::all).cwiseAbs().colwise().sum() + d.row(output).cwiseAbs();
    inputs[output] = 0;
    if (!inputs.isZero(0)) return std::nullopt;
    const MatrixXd zero = MatrixXd::Zero(1, 1), direct = d.block(output, output, 1, 1);
    // The law needs at least one state, even where it has no use for it.
    if (states.empty()) return StateSpaceMatrices{zero, zero, zero, direct};
    const std::array own{output};
    return StateSpaceMatrices{a(states, states), b(states, own), c(own, states), direct};
  }

  double strength() const {
    double sum = d.norm();
    MatrixXd state = b;
    for (Index frame = 1; frame < kImpulseFrames; ++frame, state = a * state) sum += (c * state).norm();
    return sum;
  }
};

Array block_diagonal(const MatrixXd& block, Index copies) {
  MatrixXd whole = MatrixXd::Zero(copies * block.rows(), copies * block.cols());
  for (Index at = 0; at < copies; ++at)
    whole.block(at * block.rows(), at * block.cols(), block.rows(), block.cols()) = block;
  return to_array(whole);
}

// Returns nothing for matrices that do not fit together, which the daemon will name.
std::optional<StateSpaceMatrices> state_space_matrices(const Settings& settings) {
  const Array a = settings.array("controller.a"), b = settings.array("controller.b");
  const Array c = settings.array("controller.c");
  const size_t states = std::ranges::max(a.shape);
  const size_t inputs = b.values.size() / states, outputs = c.values.size() / states;
  if (a.values.size() != states * states || inputs * states != b.values.size() ||
      outputs * states != c.values.size())
    return std::nullopt;
  StateSpaceMatrices system{in_rows_of(a, states), in_rows_of(b, inputs), in_rows_of(c, states)};
  system.d.setZero(system.c.rows(), system.b.cols());
  if (settings.has("controller.d"))
    system.d = to_matrix(settings.matrix("controller.d", outputs, inputs, "(outputs, inputs)"));
  return system;
}

std::optional<OutputFilters> state_space_filters(const Settings& settings, Index outputs) {
  const auto system = state_space_matrices(settings);
  if (!system || (system->c.rows() == outputs && system->b.cols() == outputs)) return std::nullopt;
  OutputFilters filters;
  for (Index at = 0; at < system->c.rows(); ++at) {
    const auto part = system->part_of(at);
    if (!part) {
      throw std::runtime_error(fmt::format(
          "found a state_space law that couples its {} outputs, expected one for the {} new ones: leave out "
          "--apply, and set the matrix and a law designed for it in one `aortc ctl CONFIG set`",
          system->c.rows(), outputs));
    }
    filters.strengths.push_back(part->strength());
  }
  filters.for_all = [whole = *system, outputs, has_d = settings.has("controller.d")](size_t chosen) {
    const StateSpaceMatrices part = whole.part_of(static_cast<Index>(chosen)).value();
    if (const auto states = static_cast<size_t>(outputs * part.a.rows()); states > kMaxStates) {
      throw std::runtime_error(fmt::format(
          "found that the state_space law would need {} states, expected at most {}: keep fewer --modes",
          states, kMaxStates));
    }
    Values values{{"controller.a", block_diagonal(part.a, outputs)},
                  {"controller.b", block_diagonal(part.b, outputs)},
                  {"controller.c", block_diagonal(part.c, outputs)}};
    if (has_d) values["controller.d"] = block_diagonal(part.d, outputs);
    return values;
  };
  return filters;
}

}  // namespace

std::optional<OutputFilters> filters_of_other_outputs(const Settings& settings, size_t outputs) {
  if (settings.has("controller.numerator") && settings.has("controller.denominator"))
    return iir_filters(settings, static_cast<Index>(outputs));
  if (settings.has("controller.a") && settings.has("controller.b") && settings.has("controller.c"))
    return state_space_filters(settings, static_cast<Index>(outputs));
  return std::nullopt;
}

}  // namespace aortc::calibration
