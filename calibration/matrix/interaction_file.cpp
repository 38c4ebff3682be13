#include "calibration/matrix/interaction_file.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/error.hpp"
#include "base/quantile.hpp"
#include "base/text.hpp"
#include "config/schema.hpp"
#include "formats/npy.hpp"

namespace aortc::calibration {
namespace {

using Places = std::vector<size_t>;

// Maps each of the loop's `wanted` values (0 for any number) to its index in an array of this shape. Returns
// nothing if the shape and the mask do not give that many.
std::optional<Places> places_among(std::span<const size_t> shape, const Selection& mask, size_t wanted) {
  const size_t count = value_count(shape);
  if (mask.given() && !mask.covers(shape)) return std::nullopt;
  const Places chosen = mask.given() ? mask.places : Selection::all(count).places;
  if (wanted == 0 || wanted == chosen.size()) return chosen;
  if (wanted != count) return std::nullopt;
  // The loop also has the values that the mask leaves out, so those become zeros.
  Places padded(count, kNoPlace);
  for (const size_t place : chosen) padded[place] = place;
  return padded;
}

struct Reading {
  Axis axis;
  Places slopes, columns;
};

std::string count_text(size_t wanted, const Selection& mask, std::string_view things) {
  return fmt::format("{}{}{}", wanted > 0 ? fmt::format("{} ", wanted) : "", things,
                     mask.given() ? fmt::format(" under a mask of shape {} that selects {}",
                                                shape_text(mask.shape), mask.places.size())
                                  : "");
}

std::vector<Axis> allowed_axes(const InteractionArguments& arguments, bool our_own) {
  if (arguments.actuator_axis == "first") return {Axis::first};
  if (arguments.actuator_axis == "last") return {Axis::last};
  if (!arguments.actuator_axis.empty()) {
    throw InputError("--actuator-axis", "",
                     fmt::format("found {}, expected first or last", excerpt(arguments.actuator_axis)));
  }
  if (our_own) return {Axis::last};
  return {Axis::first, Axis::last};
}

// Finds the basis file. The header names it as it was typed, perhaps in another working folder.
std::string poked_file(const std::filesystem::path& interaction, const std::filesystem::path& named) {
  if (named.empty()) return {};
  const auto folder = interaction.parent_path();
  std::filesystem::path found;
  std::error_code ignored;
  for (const auto& candidate : {named, folder / named, folder / named.filename()}) {
    if (!exists(candidate, ignored)) continue;
    if (found.empty()) found = candidate;
    if (equivalent(found, candidate, ignored)) continue;
    throw InputError(interaction.string(), "BASIS",
                     fmt::format("found both {} and {}, expected one of them in --poked",
                                 excerpt(found.string()), excerpt(candidate.string())));
  }
  if (!found.empty()) return found.string();
  throw InputError(interaction.string(), "BASIS",
                   fmt::format("found {}, which is missing; expected that file, or its new name in --poked",
                               excerpt(named.string())));
}

std::set<size_t> dead_in_header(const HeaderTexts& header) {
  std::set<size_t> dead;
  for (const auto& [key, text] : header) {
    const double column = parse_number(text).value_or(-1);
    if (key.starts_with("DEAD") && column >= 0 && column < kMaxModes)
      dead.insert(static_cast<size_t>(column));
  }
  return dead;
}

std::vector<double> column_squares(const Array& matrix) {
  std::vector<double> squares(matrix.shape[1]);
  for (auto rest = matrix.values; !rest.empty(); rest = rest.subspan(squares.size())) {
    for (size_t at = 0; at < squares.size(); ++at) squares[at] += double{rest[at]} * rest[at];
  }
  return squares;
}

double median_above_0(std::span<const double> values) {
  std::vector<double> positive(values.begin(), values.end());
  std::erase(positive, 0.0);
  return median(positive);
}

}  // namespace

InteractionFile read_interaction(const InteractionArguments& arguments, LoopSize loop) {
  const Array array = read_array(arguments.file);
  const std::span shape(array.shape);
  const auto refuse = [&](const std::string& expected) {
    throw InputError(arguments.file, "", fmt::format("found shape {}, {}", shape_text(shape), expected));
  };
  if (shape.size() < 2 || shape.size() > 3)
    refuse("expected a matrix, or a cube of an image for each actuator");

  InteractionFile read{.actuator_mask = Selection::read(arguments.actuator_mask)};
  HeaderTexts header = read_header(arguments.file);
  const bool our_own = header["CREATOR"].starts_with("aortc ") && !header["STEP"].empty();
  if (our_own && header["STEP"] != "interaction") {
    throw InputError(arguments.file, "",
                     fmt::format("found a result of calibrate {}, expected an interaction matrix",
                                 excerpt(header["STEP"])));
  }
  if (our_own) read.measured_dead = dead_in_header(header);
  if (const double noise = parse_number(header["NOISE"]).value_or(0); our_own && noise > 0)
    read.noise = noise;
  const std::string poked =
      arguments.poked.empty() && our_own ? poked_file(arguments.file, header["BASIS"]) : arguments.poked;
  if (const std::string& sum = header["BASISSUM"];
      arguments.poked.empty() && !poked.empty() && !sum.empty() && sum != checksum_of(read_array(poked))) {
    throw InputError(
        arguments.file, "BASIS",
        fmt::format("found that {} has changed since it was poked, expected the old modes in --poked",
                    excerpt(poked)));
  }
  if (!poked.empty()) read.poked = read_basis(poked, read.actuator_mask, loop.actuators);
  const Selection slope_mask = Selection::read(arguments.slope_mask);
  const Selection column_mask = read.poked ? Selection() : read.actuator_mask;
  const size_t columns = read.poked ? read.poked->shape[1] : loop.actuators;

  std::vector<Reading> readings;
  for (const Axis axis : allowed_axes(arguments, our_own)) {
    const bool first = axis == Axis::first;
    auto slope_places = places_among(shape.subspan(first ? 1 : 0, shape.size() - 1), slope_mask, loop.slopes);
    auto column_places = places_among(first ? shape.first(1) : shape.last(1), column_mask, columns);
    if (slope_places && column_places)
      readings.push_back({axis, std::move(*slope_places), std::move(*column_places)});
  }
  if (readings.empty()) {
    refuse(fmt::format("expected {} and {}", count_text(loop.slopes, slope_mask, "slopes"),
                       count_text(columns, column_mask, read.poked ? "modes" : "actuators")));
  }
  // A FITS cube is not ambiguous, because by convention its first axis counts the images.
  if (readings.size() > 1 && (shape.size() == 2 || is_npy(arguments.file))) {
    refuse(fmt::format(
        "whose {} could be on either axis; expected --actuator-axis first (for {}) or last (for {})",
        read.poked ? "modes" : "actuators", shape.front(), shape.back()));
  }
  read.matrix = gather_columns(array, readings[0].axis, readings[0].slopes, readings[0].columns);
  read.places = std::move(readings[0].columns);
  if (std::ranges::all_of(read.matrix.values, [](float value) { return value == 0; }))
    throw InputError(arguments.file, "", "found only zeros, expected the slopes that the actuators cause");
  return read;
}

Array read_basis(const std::string& file, const Selection& actuator_mask, size_t actuators) {
  Array array = read_array(file);
  if (array.shape.size() == 1) array.shape.push_back(1);
  const std::span shape(array.shape);
  const bool cube = shape.size() == 3;
  if (cube || shape.size() == 2) {
    const auto of_a_mode = cube ? shape.last(2) : shape.first(1);
    // A matrix may hold only what the mask selects.
    const Selection mask = cube || actuator_mask.covers(of_a_mode) ? actuator_mask : Selection();
    if (const auto rows = places_among(of_a_mode, mask, actuators)) {
      return gather_columns(array, cube ? Axis::first : Axis::last, *rows,
                            Selection::all(shape[cube ? 0 : 1]).places);
    }
  }
  throw InputError(
      file, "",
      fmt::format("found shape {}, expected (actuators, modes) or (modes, height, width), with {}",
                  shape_text(shape), count_text(actuators, actuator_mask, "actuators")));
}

std::vector<size_t> dead_columns(const InteractionFile& interaction, std::span<const MirrorLayout> mirrors,
                                 double fraction) {
  const size_t columns = interaction.matrix.shape[1];
  std::vector<double> squares = column_squares(interaction.matrix);
  // Modes differ in size, so each is normalised. Mirrors differ in their units, so each has its own median.
  if (interaction.poked) {
    const std::vector<double> sizes = column_squares(*interaction.poked);
    for (size_t at = 0; at < columns; ++at) squares[at] = sizes[at] > 0 ? squares[at] / sizes[at] : 0;
  }
  std::vector<double> medians;
  for (const MirrorLayout& mirror : interaction.poked ? mirrors.first(0) : mirrors) {
    const size_t actuators = mirror.actuators.size();
    medians.insert(medians.end(), actuators,
                   median_above_0(std::span(squares).subspan(medians.size(), actuators)));
  }
  medians.resize(columns, median_above_0(squares));
  std::vector<size_t> dead;
  for (size_t at = 0; at < columns; ++at) {
    const size_t place = interaction.places[at];
    const double floor = fraction * fraction * medians[at];
    if (place != kNoPlace && (squares[at] <= floor || interaction.measured_dead.contains(place)))
      dead.push_back(at);
  }
  return dead;
}

}  // namespace aortc::calibration
