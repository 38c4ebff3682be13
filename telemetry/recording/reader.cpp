#include "telemetry/recording/reader.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "formats/fits_handle.hpp"

namespace aortc {
namespace {

// Reads frames.fits or events.fits a few rows at a time, since CFITSIO goes column by column.
class StepTableReader {
 public:
  explicit StepTableReader(const std::filesystem::path& file)
      : name_(file.string()), handle_(open_fits_to_read(file)) {
    fitsfile* handle = handle_.get();
    int status = 0;
    int type = 0;
    fits_movabs_hdu(handle, 2, &type, &status);
    if (status == 0 && type != BINARY_TBL) status = NOT_BTABLE;
    fits_get_num_rowsll(handle, &rows_, &status);
    check_fits(status, name_, "is truncated or damaged, expected a binary table in its first extension");
  }

  std::vector<Step> read(uint64_t count) {
    if (std::cmp_less(rows_, count))
      throw InputError(name_, {}, fmt::format("found {} rows, expected the manifest's {}", rows_, count));
    // The vector grows as rows are read, because a damaged header may claim any number of them.
    std::vector<Step> steps;
    while (steps.size() < count) {
      first_ = steps.size();
      steps.resize(std::min(count, first_ + kRowsAtOnce));
      piece_ = std::span(steps).subspan(first_);
      read_piece();
    }
    return steps;
  }

  [[noreturn]] void refuse(const char* column, size_t row, std::string_view found,
                           std::string_view expected) const {
    throw InputError(name_, column, fmt::format("found {} in row {}, expected {}", found, row, expected));
  }

 private:
  static constexpr size_t kRowsAtOnce = 256;
  static constexpr size_t kTextWidth = 16;

  void read_piece() {
    read_names("KIND", &Step::kind, kLastStepKind,
               [](StepKind kind) { return kStepNames[static_cast<size_t>(kind)]; });
    read_names("STATE", &Step::state, LoopState::hold, [](LoopState state) { return name_of(state); });
    read_names("CAUSE", &Step::cause, kLastCause, [](Cause cause) { return name_of(cause); });
    read_numbers("ROW", &Step::row);
    read_numbers("SEQUENCE", &Step::sequence);
    read_numbers("GENERATION", &Step::generation);
    read_numbers("FRAME", &Step::frame);
    read_numbers("TIME_NS", &Step::time_ns);
    read_numbers("UTC_NS", &Step::utc_ns);
    read_numbers("LATENCY_NS", &Step::latency_ns);
    read_numbers("RAMP_NS", &Step::ramp_ns);
    read_numbers("MIRRORS", &Step::mirrors);
    read_numbers("CLOSED", &Step::closed);
    read_numbers("ABSENT", &Step::absent);
    read_numbers("OFFLOADED", &Step::offloaded);
  }

  void read_column(const char* column, int type, size_t width, void* into) const {
    std::string pattern = column;
    int number = 0;
    int found_type = 0;
    LONGLONG found_width = 0;
    int status = 0;
    fits_get_colnum(handle_.get(), CASESEN, pattern.data(), &number, &status);
    fits_get_coltypell(handle_.get(), number, &found_type, &found_width, nullptr, &status);
    check_fits(status, name_, fmt::format("found no column {}", column));
    if (found_type != type || std::cmp_not_equal(found_width, width)) {
      throw InputError(name_, column,
                       type == TSTRING ? "found another type, expected text of 16 characters"
                                       : "found another type, expected a 64-bit integer");
    }
    fits_read_col(handle_.get(), type, number, static_cast<LONGLONG>(first_) + 1, 1,
                  static_cast<LONGLONG>(piece_.size()), nullptr, into, nullptr, &status);
    check_fits(status, name_, "the table is truncated or damaged");
  }

  template <class T>
  void read_numbers(const char* column, T Step::*member) {
    std::array<LONGLONG, kRowsAtOnce> values{};
    read_column(column, TLONGLONG, 1, values.data());
    for (size_t i = 0; i < piece_.size(); ++i) {
      if (sizeof(T) < sizeof(LONGLONG) && !std::in_range<T>(values[i]))
        refuse(column, first_ + i, std::to_string(values[i]), "a set of at most 16 bits");
      piece_[i].*member = static_cast<T>(values[i]);
    }
  }

  template <class Enum, class Name>
  void read_names(const char* column, Enum Step::*member, Enum last, Name name) {
    std::vector<std::string_view> known;
    for (size_t i = 0; i <= static_cast<size_t>(last); ++i) known.push_back(name(static_cast<Enum>(i)));
    std::array<std::array<char, kTextWidth + 1>, kRowsAtOnce> texts{};
    std::array<char*, kRowsAtOnce> pointers{};
    std::ranges::transform(texts, pointers.begin(), [](auto& text) { return text.data(); });
    read_column(column, TSTRING, kTextWidth, pointers.data());
    for (size_t i = 0; i < piece_.size(); ++i) {
      const auto found = std::ranges::find(known, std::string_view(pointers[i]));
      if (found == known.end())
        refuse(column, first_ + i, excerpt(pointers[i]), fmt::format("one of: {}", fmt::join(known, ", ")));
      piece_[i].*member = static_cast<Enum>(found - known.begin());
    }
  }

  std::string name_;
  FitsHandle handle_;
  LONGLONG rows_ = 0;
  size_t first_ = 0;  // the row at which `piece_` starts
  std::span<Step> piece_;
};

// When format 1 was written, every cell of a mask but 0 was used, row by row, and a map counted from 1.
void restate_masks_of_format_1(Settings& settings) {
  for (const auto given = settings.given(); const auto& [key, setting] : given) {
    const auto* array = std::get_if<Array>(&setting.value);
    if (array == nullptr || setting.origin == "--set") continue;
    const std::string_view row = find_key(key)->path;
    std::vector<float> cells(array->values.begin(), array->values.end());
    if (row.ends_with(".valid")) {
      std::ranges::replace_if(
          cells, [](float cell) { return cell != 0; }, 1.0F);
    } else if (row == "mirrors.*.map" && std::ranges::max(cells) > 1) {
      std::ranges::replace(cells, 0.0F, -1.0F);
    } else {
      continue;
    }
    settings.set(key, Array::from(array->shape, std::move(cells), array->source), setting.origin);
  }
}

}  // namespace

Recording::Recording(std::filesystem::path folder)
    : folder_(std::move(folder)), manifest_(Manifest::read(folder_)) {}

Settings Recording::settings(uint64_t generation, std::span<const std::string> overrides) {
  Settings settings =
      load_settings(folder_ / "parameters" / fmt::format("{:06}.yaml", generation), overrides, arrays_);
  // When format 1 was written, a mirror had a step limit only if one was given.
  for (const std::string& name : settings.names("mirrors")) {
    const std::string key = "mirrors." + name + ".limits.step";
    if (manifest_.format == 1 && !settings.has(key)) settings.set(key, std::string(kNone));
  }
  if (manifest_.format == 1) restate_masks_of_format_1(settings);
  return settings;
}

std::vector<Step> Recording::frames(const Segment& segment) const {
  if (segment.frames == 0) return {};
  StepTableReader table(folder_ / segment.folder / "frames.fits");
  std::vector<Step> steps = table.read(segment.frames);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].kind != StepKind::frame) table.refuse("KIND", i, "an event", "'frame'");
    if (steps[i].row != i) table.refuse("ROW", i, std::to_string(steps[i].row), std::to_string(i));
  }
  return steps;
}

std::vector<Step> Recording::events(const Segment& segment) const {
  if (segment.events == 0) return {};
  StepTableReader table(folder_ / segment.folder / "events.fits");
  std::vector<Step> steps = table.read(segment.events);
  uint64_t earliest = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].kind == StepKind::frame) table.refuse("KIND", i, "'frame'", "an event");
    if (steps[i].row < earliest || steps[i].row > segment.frames)
      table.refuse("ROW", i, std::to_string(steps[i].row), fmt::format("{} to {}", earliest, segment.frames));
    earliest = steps[i].row;
  }
  return steps;
}

std::unique_ptr<ArrayReader> Recording::open(const Segment& segment, const std::string& stream,
                                             size_t frame_values) const {
  const std::filesystem::path file = folder_ / segment.folder / (stream + ".fits");
  std::error_code error;
  if (segment.frames == 0 || (!exists(file, error) && !error)) return nullptr;
  auto reader = std::make_unique<ArrayReader>(file);
  const std::vector<size_t>& shape = reader->shape();
  const size_t row_values = std::accumulate(shape.begin() + 1, shape.end(), size_t{1}, std::multiplies{});
  if (shape[0] < segment.frames || row_values != frame_values) {
    throw InputError(file.string(), {},
                     fmt::format("found shape {}, expected at least {} frames of {} values",
                                 shape_text(shape), segment.frames, frame_values));
  }
  return reader;
}

}  // namespace aortc
