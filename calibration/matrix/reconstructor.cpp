#include "calibration/matrix/reconstructor.hpp"

#include <spdlog/fmt/fmt.h>

#include <cfloat>
#include <cmath>

#include "base/error.hpp"
#include "calibration/common/step.hpp"
#include "calibration/matrix/lapack.hpp"
#include "calibration/matrix/mirror_weights.hpp"
#include "calibration/matrix/noise_cut.hpp"
#include "cli/progress.hpp"

namespace aortc::calibration {
namespace {

Array live_turbulence_basis(const InteractionFile& interaction, const std::vector<size_t>& dead,
                            std::vector<MirrorLayout> mirrors, const std::string& map) {
  if (!map.empty()) {
    if (mirrors.size() > 1) {
      throw InputError("--map", "",
                       fmt::format("found {} mirrors, expected each one's map in CONFIG", mirrors.size()));
    }
    MirrorLayout mapped =
        layout_from_map(ArrayReader(map, wanted_mask()).read_all(), interaction.places.size());
    for (size_t at = 0; !mirrors.empty() && at < mapped.actuators.size(); ++at) {
      if (!mirrors[0].actuators[at]) mapped.actuators[at].reset();
    }
    mirrors = {mapped};
  }
  if (std::ranges::none_of(mirrors, &MirrorLayout::mapped))
    throw InputError(
        "--basis", "",
        "found no actuator map for kl, expected --map, or mirrors.NAME.map in CONFIG; svd needs none");
  for (size_t column = 0; MirrorLayout & mirror : mirrors) {
    for (auto& place : mirror.actuators) {
      if (interaction.places[column] == kNoPlace || std::ranges::binary_search(dead, column)) place.reset();
      ++column;
    }
  }
  return karhunen_loeve_basis(mirrors);
}

Array first_modes(const Array& array, size_t modes) {
  if (modes > array.shape[1]) {
    throw InputError("--modes", "",
                     fmt::format("found {}, expected at most the {} of the basis", modes, array.shape[1]));
  }
  if (modes == 0) return array;
  return gather_columns(array, Axis::last, Selection::all(array.shape[0]).places,
                        Selection::all(modes).places);
}

// The shapes that the mirrors take when the loop asks for these modes.
Eigen::MatrixXd coupled_modes(const Array& basis, const LoopLayout& loop) {
  Eigen::MatrixXd modes = to_matrix(basis);
  Eigen::Index first = 0;
  for (size_t mirror = 0; mirror < loop.mirrors.size(); ++mirror) {
    const size_t actuators = loop.mirrors[mirror].actuators.size();
    auto own = modes.middleRows(first, static_cast<Eigen::Index>(actuators));
    for (auto mode : own.colwise()) {
      Eigen::VectorXf shape = mode.cast<float>();
      loop.couplings[mirror].apply({shape.data(), actuators});
      mode = shape.cast<double>();
    }
    first += static_cast<Eigen::Index>(actuators);
  }
  return modes;
}

void check_can_start(const InteractionFile& interaction, const ReconstructorRecipe& recipe) {
  const Array& matrix = interaction.matrix;
  if (interaction.poked && !recipe.basis.empty()) {
    throw InputError("--basis", "",
                     fmt::format("found a matrix measured on the modes of {}, expected one by actuator",
                                 printable(interaction.poked->source)));
  }
  if (recipe.basis == "svd" && matrix.shape[1] > kMaxEigenSide) {
    throw InputError(
        "--basis", "",
        fmt::format("found {} actuators, expected at most {} for svd", matrix.shape[1], kMaxEigenSide));
  }
  if (std::ranges::min(matrix.shape) > kMaxEigenSide) {
    throw InputError(matrix.source, "",
                     fmt::format("found shape {}, expected at most {} on its shorter side",
                                 shape_text(matrix.shape), kMaxEigenSide));
  }
}

void check_finite(const Array& array, const std::string& file) {
  if (first_outside(array.values, -FLT_MAX, FLT_MAX) < array.values.size())
    throw InputError(file, "", "found a result beyond float32's range, expected units that are nearer 1");
}

// The noise decides only if no flag does.
Regularisation regularisation_for(const ReconstructorRecipe& recipe, bool has_basis, double edge,
                                  size_t columns) {
  const size_t most_modes = has_basis ? 0 : recipe.modes;
  if (recipe.cut || recipe.tikhonov || most_modes > 0)
    return {std::max(recipe.cut.value_or(0), kLeastCut), most_modes, recipe.tikhonov.value_or(0)};
  return recipe.modes > 0 ? Regularisation{.cut = kPlainCut} : default_regularisation(edge, columns);
}

double noise_gain_of(const Reconstructor& made) {
  Eigen::MatrixXd to_commands = to_matrix(made.inversion.control);
  if (made.basis) to_commands = multiply(to_matrix(*made.basis), to_commands);
  return to_commands.norm() / std::sqrt(static_cast<double>(to_commands.rows()));
}

}  // namespace

Reconstructor make_reconstructor(const InteractionFile& interaction, const LoopLayout& loop,
                                 const ReconstructorRecipe& recipe) {
  check_can_start(interaction, recipe);
  const std::string& file = interaction.matrix.source;
  const bool splits_inverse = recipe.basis == "svd";
  Progress progress("Inverting", kInversionStages + (recipe.basis.empty() ? 1 : 2));
  Reconstructor made{.dead = dead_columns(interaction, loop.mirrors, recipe.dead_below)};
  Array response = interaction.matrix;
  double noise = noise_of_a_value(response, interaction.noise);
  if (interaction.poked) {
    made.basis = first_modes(*interaction.poked, recipe.modes);
    response = first_modes(response, recipe.modes);
  } else if (!recipe.basis.empty() && !splits_inverse) {
    made.basis = first_modes(recipe.basis == "kl"
                                 ? live_turbulence_basis(interaction, made.dead, loop.mirrors, recipe.map)
                                 : read_basis(recipe.basis, interaction.mode_cells, response.shape[1]),
                             recipe.modes);
    const Eigen::MatrixXd modes = coupled_modes(*made.basis, loop);
    response = to_array(multiply(to_matrix(response), modes));
    noise *= modes.norm() / std::sqrt(static_cast<double>(modes.cols()));
    check_finite(response, file);
    progress.advance();
  }

  const size_t most_modes = made.basis ? 0 : recipe.modes;
  // A flag means the singular values of the matrix as it is, which are those that other tools see.
  const auto weights = recipe.cut || recipe.tikhonov || most_modes > 0
                           ? std::nullopt
                           : mirror_weights(response, made.basis, interaction, loop.mirrors);
  if (weights) {
    response = to_array(to_matrix(response) * weights->asDiagonal());
    noise = noise_of_a_value(response, interaction.worst_noise);
  }
  const double edge = noise_edge(response, noise);
  const auto choose = [&](double largest) {
    return regularisation_for(recipe, made.basis.has_value(), edge / largest, response.shape[1]);
  };
  made.inversion = invert(response, choose, [&] { progress.advance(); });
  if (made.inversion.modes == 0)
    throw InputError(file, "", "found no response to any mode of the basis, expected at least one");
  made.complaint = noise_complaint(made.inversion, edge / made.inversion.singular_values[0]);
  if (made.inversion.modes < most_modes) {
    throw InputError(
        "--modes", "",
        fmt::format("found {}, expected at most the {} singular values above {:g} of the largest", most_modes,
                    made.inversion.modes, made.inversion.regularisation.cut));
  }
  if (weights) made.inversion.control = to_array(weights->asDiagonal() * to_matrix(made.inversion.control));
  check_finite(made.inversion.control, file);
  if (splits_inverse) {
    ModalFactors factors = singular_modes(made.inversion);
    made.basis = std::move(factors.basis);
    made.inversion.control = std::move(factors.control);
    progress.advance();
  }
  made.noise_gain = noise_gain_of(made);
  progress.advance();
  return made;
}

}  // namespace aortc::calibration
