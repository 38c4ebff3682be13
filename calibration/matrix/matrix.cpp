// `aortc calibrate matrix`: inverts an interaction matrix. See docs/calibration.md.
#include <spdlog/fmt/fmt.h>

#include <list>

#include "base/error.hpp"
#include "base/text.hpp"
#include "calibration/common/step.hpp"
#include "calibration/matrix/reconstructor.hpp"
#include "calibration/matrix/resized_law.hpp"
#include "cli/flag_checks.hpp"
#include "client/live_loop.hpp"

namespace aortc::calibration {
namespace {

constexpr size_t kMostDeadNamed = 50;

struct MatrixArguments {
  void declare(Command& command) {
    declare_optional_live_loop(
        command, link,
        [this] { return output.apply || link.client.is_endpoint() ? DaemonUse::control : DaemonUse::none; },
        layout_key_use());
    command.required("--interaction FILE", interaction.file, "The interaction matrix or cube");
    command.option("--actuator-axis AXIS", interaction.actuator_axis,
                   "first or last, where the shape leaves it open");
    command.option("--slope-mask FILE", interaction.slope_mask, "Which of the file's slopes to use");
    command.option("--actuator-mask FILE", interaction.actuator_mask, "Which of the file's actuators to use");
    command.option("--poked FILE", interaction.poked, "The basis that the matrix was measured with");
    command.option("--basis FILE", basis, "kl, svd, or a file of shape (actuators, modes); default: zonal");
    command.option("--map FILE", map, "The actuator map for kl; default: the one in CONFIG");
    command.option("--modes N", modes, "Keep this many singular values, or the first modes of a basis");
    command.option("--cut FRACTION", cut,
                   "Drop singular values up to this fraction of the largest; default: from the noise");
    command.option("--tikhonov FRACTION", tikhonov,
                   "Damp singular values below this fraction of the largest");
    command.option("--dead-below FRACTION", dead_below,
                   "The fraction of the median response that counts as dead");
    output.declare(command, "the matrix and its basis");
  }

  LiveLoopArguments link;
  InteractionArguments interaction;
  std::string basis, map, modes, cut, tikhonov;
  std::string dead_below = "0.05";
  OutputArguments output{"control.fits"};
};

std::optional<double> fraction_from(const std::string& text, const char* flag) {
  if (text.empty()) return std::nullopt;
  const double value = parse_number(text).value_or(-1);
  if (!(value >= 0 && value < 1))
    throw InputError(flag, "", fmt::format("found {}, expected a fraction from 0 to below 1", excerpt(text)));
  return value;
}

ReconstructorRecipe recipe_from(const MatrixArguments& arguments) {
  if (!arguments.map.empty() && arguments.basis != "kl")
    throw InputError("--map", "", "found no use for a map, expected it only with --basis kl");
  const int64_t modes = arguments.modes.empty() ? 0 : parse_count("--modes", arguments.modes, kMaxModes);
  return {.basis = arguments.basis,
          .map = arguments.map,
          .modes = static_cast<size_t>(modes),
          .cut = fraction_from(arguments.cut, "--cut"),
          .tikhonov = fraction_from(arguments.tikhonov, "--tikhonov"),
          .dead_below = fraction_from(arguments.dead_below, "--dead-below").value_or(0)};
}

struct MatrixFiles {
  MatrixFiles(const MatrixArguments& arguments, const InteractionFile& interaction)
      : control(arguments.output.out), singular_values(beside("-singular-values")) {
    if (interaction.poked || !arguments.basis.empty()) basis = beside("-basis");
    const InteractionArguments& read = arguments.interaction;
    const StepFile matrix{control, "reconstructor.matrix"}, modes{basis, "reconstructor.modes_to_commands"};
    arguments.output.check_files(
        arguments.link,
        {{matrix.path, matrix.key, {modes}}, {singular_values}, {modes.path, modes.key, {matrix}}},
        {read.file, read.slope_mask, read.actuator_mask, arguments.basis, arguments.map,
         interaction.poked ? interaction.poked->source : ""});
  }

  std::string beside(const std::string& suffix) const {
    return std::filesystem::path(control).replace_extension().string() + suffix + ".fits";
  }

  // No old file is replaced until all the new ones are written.
  void write(const Reconstructor& made, const FitsCards& cards) const {
    std::list<FitsWriter> writers;
    const auto add = [&](const std::string& file, const Array& array, const char* content) {
      FitsCards all = cards;
      all.push_back({"CONTENT", content, ""});
      writers.emplace_back(file, array.shape, all).append(array.values);
    };
    const auto& values = made.inversion.singular_values;
    add(singular_values, Array::from({values.size()}, values), "singular values");
    if (made.basis) add(basis, *made.basis, "reconstructor.modes_to_commands");
    add(control, made.inversion.control, "reconstructor.matrix");
    for (FitsWriter& writer : writers) writer.commit();
  }

  std::string control, singular_values, basis;
};

FitsCards matrix_cards(const MatrixArguments& arguments, const InteractionFile& interaction,
                       const ReconstructorRecipe& recipe, const Reconstructor& made) {
  FitsCards cards{{"INTERACT", arguments.interaction.file, ""},
                  {"CUT", made.inversion.regularisation.cut, "of the largest singular value"},
                  {"TIKHONOV", made.inversion.regularisation.tikhonov, "of the largest singular value"},
                  {"KEPT", static_cast<int64_t>(made.inversion.modes), "singular values"},
                  {"NOISE", made.noise_gain, "rms command for slope noise of rms 1"},
                  {"NDEAD", static_cast<int64_t>(made.dead.size()), "actuators, or poked modes"},
                  {"DEAD", fmt::format("{}", fmt::join(made.dead, " ")), ""}};
  for (const auto& [key, text] :
       {std::pair{"BASIS", interaction.poked ? interaction.poked->source : recipe.basis},
        {"MAP", recipe.map},
        {"CONFIG", arguments.link.client.config.file},
        {"ACTAXIS", arguments.interaction.actuator_axis},
        {"SLOPMASK", arguments.interaction.slope_mask},
        {"ACTMASK", arguments.interaction.actuator_mask}}) {
    if (!text.empty()) cards.push_back({key, text, ""});
  }
  return provenance("matrix", cards);
}

std::string dead_list(std::span<const size_t> numbers) {
  return fmt::format("{}{}", fmt::join(numbers.first(std::min(numbers.size(), kMostDeadNamed)), " "),
                     numbers.size() > kMostDeadNamed ? " ..." : "");
}

std::string dead_diagnosis(const InteractionFile& interaction, const std::vector<size_t>& dead) {
  const char* thing = interaction.poked ? "mode" : "actuator";
  if (dead.empty()) return fmt::format("no dead {}s", thing);
  std::vector<size_t> in_file = dead;
  for (size_t& column : in_file) column = interaction.places[column];
  return fmt::format("{} dead {}{}: {}{}", dead.size(), thing, dead.size() > 1 ? "s" : "", dead_list(dead),
                     in_file == dead ? "" : fmt::format(" (in the file: {})", dead_list(in_file)));
}

std::string matrix_diagnosis(const InteractionFile& interaction, const Reconstructor& made) {
  const auto& [control, kept, values, regularisation] = made.inversion;
  return fmt::format(
      "{} slopes to {}{} actuators; kept {} of {} singular values, {:.3g} to {:.3g}{}; noise gain {:.3g}; {}",
      control.shape[1], made.basis ? fmt::format("{} modes of ", control.shape[0]) : "",
      made.basis.value_or(control).shape[0], kept, values.size(), values[0], values[kept - 1],
      regularisation.tikhonov > 0 ? fmt::format(", damped below {:.3g}", regularisation.tikhonov * values[0])
                                  : "",
      made.noise_gain, dead_diagnosis(interaction, made.dead));
}

// The matrix, its basis and the law that fits them take effect in one change.
void apply_reconstructor(const LiveLoop& loop, const Reconstructor& made, ResizedLaw law) {
  const std::string basis_key = "reconstructor.modes_to_commands";
  law.values["reconstructor.matrix"] = made.inversion.control;
  if (made.basis) law.values[basis_key] = *made.basis;
  loop.set(law.values, {}, made.basis ? std::vector<std::string>() : std::vector{basis_key});
  fmt::print("{}", law.report);
}

int run_matrix(const MatrixArguments& arguments) {
  const ReconstructorRecipe recipe = recipe_from(arguments);
  const ConfigArguments& config = arguments.link.client.config;
  if (config.file.empty() && arguments.output.apply)
    throw InputError("--apply", "", "found no CONFIG, expected the daemon's configuration");
  std::optional<LiveLoop> daemon;
  if (arguments.output.apply || arguments.link.client.is_endpoint()) daemon.emplace(arguments.link);
  const LoopLayout loop = daemon                ? loop_layout(daemon->settings())
                          : config.file.empty() ? LoopLayout()
                                                : loop_layout(config);

  const InteractionFile interaction = read_interaction(arguments.interaction, loop.size);
  const MatrixFiles files(arguments, interaction);
  const Reconstructor made = make_reconstructor(interaction, loop, recipe);
  if (arguments.output.apply && !made.complaint.empty()) throw std::runtime_error(made.complaint);
  ResizedLaw law;
  if (daemon && arguments.output.apply)
    law = resized_law(daemon->settings(), made.inversion.control.shape[0]);
  files.write(made, matrix_cards(arguments, interaction, recipe, made));
  fmt::print("Wrote {}{}: {}\n", printable(files.control), made.basis ? " and " + printable(files.basis) : "",
             matrix_diagnosis(interaction, made));
  if (!made.complaint.empty()) fmt::print("It is too poor to apply: {}\n", made.complaint);
  if (daemon && arguments.output.apply) apply_reconstructor(*daemon, made, std::move(law));
  return 0;
}

}  // namespace

void declare_matrix(Command& command) {
  const auto arguments = std::make_shared<MatrixArguments>();
  arguments->declare(command);
  command.action([arguments] { return run_matrix(*arguments); });
}

}  // namespace aortc::calibration
