#include "calibration/matrix/interaction_file.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/error.hpp"
#include "base/quantile.hpp"
#include "base/text.hpp"
#include "config/schema.hpp"
#include "formats/arrays/array_name.hpp"
#include "formats/arrays/file_format.hpp"

namespace aortc::calibration {
namespace {

using Places = std::vector<size_t>;

// Whether the file still has the values that a mask leaves out.
enum class Masked { not_yet, already };

// Maps each of the loop's `wanted` values (0 for any number) to its index in an array of this shape. Returns
// nothing if the shape and the mask do not give that many.
std::optional<Places> places_among(std::span<const size_t> shape, const Selection& mask, size_t wanted,
                                   Masked masked) {
  const size_t count = value_count(shape);
  if (!mask.given()) {
    if (wanted != 0 ? count != wanted : count > kMaxSlopes) return std::nullopt;
    return Selection::all(count).places;
  }
  const bool is_covered = mask.covers(shape);
  if (!is_covered && (masked == Masked::not_yet || squeezed(shape).size() > 1 || count != mask.places.size()))
    return std::nullopt;
  const Places chosen = is_covered ? mask.places : Selection::all(count).places;
  if (wanted == 0 || wanted == chosen.size()) return chosen;
  if (wanted != value_count(mask.shape)) return std::nullopt;
  // The loop also has the values that the mask leaves out, so those become zeros.
  Places padded(wanted, kNoPlace);
  for (size_t at = 0; at < chosen.size(); ++at) padded[mask.places[at]] = chosen[at];
  return padded;
}

// One way to take an array as a matrix of columns.
struct Reading {
  ArrayShape shape;  // the array's, perhaps with other axes of length 1
  Axis axis;
  Places rows, columns;

  Array applied_to(Array array) const {
    array.shape = shape;
    return gather_columns(array, axis, rows, columns);
  }
};

// What each column holds, and how many there are.
struct WantedColumns {
  Selection row_mask, column_mask;
  size_t rows = 0, columns = 0;  // 0 for any number

  std::optional<Reading> reading(const ArrayShape& shape, Axis axis, Masked masked) const {
    if (shape.size() < 2 || shape.size() > 3) return std::nullopt;
    const bool first = axis == Axis::first;
    auto row_places =
        places_among(std::span(shape).subspan(first ? 1 : 0, shape.size() - 1), row_mask, rows, masked);
    auto column_places =
        places_among(std::span(first ? &shape.front() : &shape.back(), 1), column_mask, columns, masked);
    if (!row_places || !column_places) return std::nullopt;
    return Reading{shape, axis, std::move(*row_places), std::move(*column_places)};
  }

  // An axis of length 1 counts, and a mask is taken as already applied, only where nothing else fits.
  std::vector<Reading> readings(const ArrayShape& shape, std::span<const Axis> axes) const {
    std::vector<Reading> found;
    for (const Masked masked : {Masked::not_yet, Masked::already}) {
      for (const ArrayShape& form : {squeezed(shape), shape}) {
        for (const Axis axis : axes) {
          if (auto one = reading(form, axis, masked)) found.push_back(std::move(*one));
        }
        if (!found.empty()) return found;
      }
    }
    return found;
  }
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
    if (!exists(ArrayName(candidate).file, ignored)) continue;
    if (found.empty()) found = candidate;
    if (equivalent(ArrayName(found).file, ArrayName(candidate).file, ignored)) continue;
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

void read_mirror_cards(HeaderTexts& header, InteractionFile& read) {
  read.worst_noise = read.noise;
  for (size_t number = 1; header.contains(fmt::format("FIRST{}", number)); ++number) {
    const double first = parse_number(header[fmt::format("FIRST{}", number)]).value_or(-1);
    if (first >= 0 && first < kMaxModes) read.first_actuators.push_back(static_cast<size_t>(first));
    const double noise = parse_number(header[fmt::format("NOISE{}", number)]).value_or(0);
    read.worst_noise = std::max(read.worst_noise, noise);
  }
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

InteractionFile read_interaction(const InteractionArguments& arguments, const LoopSize& loop) {
  const std::filesystem::path file = ArrayName(arguments.file).file;
  const Selection actuator_mask = Selection::read(arguments.actuator_mask);
  InteractionFile read{.mode_cells = actuator_mask.given() ? actuator_mask : loop.map};
  HeaderTexts header = read_header(file);
  const bool our_own = header["CREATOR"].starts_with("aortc ") && !header["STEP"].empty();
  if (our_own && header["STEP"] != "interaction") {
    throw InputError(arguments.file, "",
                     fmt::format("found a result of calibrate {}, expected an interaction matrix",
                                 excerpt(header["STEP"])));
  }
  if (our_own) read.measured_dead = dead_in_header(header);
  if (const double noise = parse_number(header["NOISE"]).value_or(0); our_own && noise > 0)
    read.noise = noise;
  if (our_own) read_mirror_cards(header, read);
  const std::string poked =
      arguments.poked.empty() && our_own ? poked_file(file, header["BASIS"]) : arguments.poked;
  if (!poked.empty()) read.poked = read_basis(poked, read.mode_cells, loop.actuators);
  // The sum is of the modes as they were played, which a mask given now may have cut.
  if (const std::string& sum = header["BASISSUM"]; arguments.poked.empty() && !poked.empty() &&
                                                   !sum.empty() && sum != checksum_of(*read.poked) &&
                                                   sum != checksum_of(read_basis(poked, {}, 0))) {
    throw InputError(
        arguments.file, "BASIS",
        fmt::format("found that {} has changed since it was poked, expected the old modes in --poked",
                    excerpt(poked)));
  }

  const WantedColumns wanted{Selection::read(arguments.slope_mask), read.poked ? Selection() : actuator_mask,
                             loop.slopes, read.poked ? read.poked->shape[1] : loop.actuators};
  const std::vector<Axis> axes = allowed_axes(arguments, our_own);
  const char* columns = read.poked ? "modes" : "actuators";
  ArrayReader reader(
      arguments.file,
      {[&](const ArrayShape& shape) { return !wanted.readings(shape, axes).empty(); },
       fmt::format("{} and {}, as a matrix or a cube", count_text(wanted.rows, wanted.row_mask, "slopes"),
                   count_text(wanted.columns, wanted.column_mask, columns))});
  const std::vector<Reading> readings = wanted.readings(reader.shape(), axes);
  // A FITS cube is not ambiguous, because by convention its first axis counts the images.
  const bool is_fits_cube = format_of(file) == FileFormat::fits && reader.shape().size() > 2 &&
                            (readings[0].shape.size() > 2 || reader.shape()[0] > 1);
  if (readings.size() > 1 && !is_fits_cube) {
    throw InputError(
        arguments.file, "",
        fmt::format("found shape {}, whose {} could be on either axis; expected --actuator-axis first "
                    "(for {}) or last (for {})",
                    shape_text(reader.shape()), columns, readings[0].shape.front(),
                    readings[0].shape.back()));
  }
  read.matrix = readings[0].applied_to(reader.read_all());
  read.places = readings[0].columns;
  if (std::ranges::all_of(read.matrix.values, [](float value) { return value == 0; }))
    throw InputError(arguments.file, "", "found only zeros, expected the slopes that the actuators cause");
  return read;
}

Array read_basis(const std::string& file, const Selection& actuator_mask, size_t actuators) {
  const auto reading_of = [&](const ArrayShape& shape) -> std::optional<Reading> {
    const WantedColumns modes{.row_mask = actuator_mask, .rows = actuators};
    const ArrayShape axes = squeezed(shape);
    ArrayShape matrix = axes;
    matrix.resize(std::max<size_t>(axes.size(), 2), 1);
    for (const ArrayShape& form : {shape, matrix}) {
      if (auto found = modes.reading(form, form.size() == 3 ? Axis::first : Axis::last, Masked::already))
        return found;
    }
    if (axes.size() != 2 || !actuator_mask.given()) return std::nullopt;
    return modes.reading({1, axes[0], axes[1]}, Axis::first, Masked::not_yet);
  };
  ArrayReader reader(file, {.fits = [&](const ArrayShape& shape) { return reading_of(shape).has_value(); },
                            .text = "(actuators, modes) or (modes, height, width), with " +
                                    count_text(actuators, actuator_mask, "actuators"),
                            .is_stack = true});
  return reading_of(reader.shape()).value().applied_to(reader.read_all());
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
