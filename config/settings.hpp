// Settings: a configuration as a flat map from dotted keys ("sensors.wfs.dark") to values.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/array.hpp"
#include "config/schema.hpp"
#include "formats/arrays/shapes.hpp"

namespace aortc {

// See Kind for which alternative each key holds.
using Value = std::variant<bool, double, std::string, std::vector<double>, std::vector<std::string>, Array>;

class ArrayFile;

struct Setting {
  Value value;
  std::string origin;                  // "FILE:LINE", "--set" or "request", for messages
  std::string chosen;                  // which array of a file that holds several, as "FILE[1]"; else empty
  std::shared_ptr<ArrayFile> pending;  // see Settings::set_file; `value` is an empty Array meanwhile
};

// Each value is valid by itself; whether they fit together is for `compile` to say. Copies are cheap.
// Every member throws InputError, with origin and key, where a value is missing or unfit.
class Settings {
 public:
  Settings() = default;
  explicit Settings(std::filesystem::path file) : file_(std::move(file)) {}

  // The YAML file as the user named it; empty for settings made in code.
  const std::filesystem::path& file() const { return file_; }

  // Appends an entry to one of kLists.
  void add_entry(std::string_view list, std::string_view name, std::string origin = {});
  // Checks the value against the schema (kind, range, finiteness) and stores it. Setting a box table
  // drops the grid's keys, and the other way round.
  void set(std::string_view key, Value value, std::string origin = {});
  // Gives an array key a file, which the first accessor of arrays to be called reads, once it has checked
  // the shape. Only those accessors see its values until finish_reading().
  void set_file(std::string_view key, std::filesystem::path name, std::string origin);
  bool has_pending_files() const;
  // Stores what was read of each such file. One that no accessor asked for gives its first array.
  void finish_reading();
  // From now on, the two matrices that have a row or a column for every slope are kept in files in this
  // folder, unless they are small. Copies of these settings do the same.
  void keep_matrices_on_disk(std::filesystem::path folder) { disk_folder_ = std::move(folder); }
  // Drops the key and every key below it; "sensors.wfs" drops that entry. An unknown key is an error.
  void erase(std::string_view key, std::string_view origin = {});
  // Notes where a section such as "mirrors.dm.limits" begins, for messages about keys missing from it.
  void mark_section(std::string_view key, std::string origin);

  // Whether this key, or any below it, was given. Defaults do not count. A key that the table lacks is
  // refused, so that a misspelt one cannot pass for one that was not given.
  bool has(std::string_view key) const;
  std::vector<std::string> names(std::string_view list) const;
  // Lists only the keys that were given, not those left at their defaults.
  std::vector<std::string> keys_below(std::string_view section) const;
  // The keys that a row stands for in this entry: one, or each channel that was given.
  std::vector<std::string> keys_of(const KeySpec& spec, std::string_view entry) const;
  const std::map<std::string, Setting, std::less<>>& given() const { return given_; }

  // The value given, else the schema's default.
  Value value(std::string_view key) const;
  bool flag(std::string_view key) const;
  double number(std::string_view key) const;
  // For a key that may be `none`.
  bool is_none(std::string_view key) const;
  std::optional<double> number_or_none(std::string_view key) const;
  int64_t integer(std::string_view key) const;
  std::string text(std::string_view key) const;
  std::array<double, 2> pair(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;

  // One value for each of `count` things called `item` ("actuator"), from one number or a vector.
  std::vector<float> vector(std::string_view key, size_t count, std::string_view item) const;
  // `height` rows of `width` values, from one number, that shape, or a flat list of that many values.
  std::vector<float> image(std::string_view key, size_t width, size_t height) const;
  // Shape (rows, columns), sharing the stored values. A matrix of one row or column may be given as a
  // vector. `axes` reads like "(actuators, slopes)"; the message says so if the transpose would fit.
  Array matrix(std::string_view key, size_t rows, size_t columns, std::string_view axes) const;

  // The cells in use in a mask or map of this size, counted row by row, in the order of their numbers.
  std::vector<uint32_t> cells(std::string_view key, size_t width, size_t height) const;

  // An array in its own shape, which must be a wanted one; one number has shape (1,). If the key has unused
  // cells its values are unchecked, and must be taken through gather() or one of the accessors above.
  Array array(std::string_view key, const WantedShape& wanted = {}) const;
  // The values at these cells of each image of `image_cells` values in the key's array, checked against the
  // key's range. A cell of kOutside gives `absent`.
  std::vector<float> gather(std::string_view key, const Array& array, size_t image_cells,
                            std::span<const uint32_t> cells, float absent = 0) const;
  bool holds_array(std::string_view key) const;

  // Throws if a key was given that would have no effect. `only_with` reads like "controller.type: iir".
  void refuse_if_given(std::string_view key, std::string_view only_with) const;
  // Throws InputError with the origin of the key, or else of the nearest section that holds it.
  [[noreturn]] void fail(std::string_view key, std::string_view problem) const;

 private:
  void store(std::string_view key, Setting setting);
  // Empty if the key's array stays in memory.
  std::filesystem::path disk_folder_for(std::string_view key) const;
  Array checked_whole(std::string_view key, const WantedShape& wanted) const;
  // Both refuse a key that the schema lacks, or whose sensor or mirror is not here.
  const KeySpec& spec_of(std::string_view key, std::string_view origin) const;
  void require_entry(std::string_view key, std::string_view origin) const;

  std::filesystem::path file_, disk_folder_;
  std::map<std::string, Setting, std::less<>> given_;
  std::map<std::string, std::string, std::less<>> section_origins_;
  std::map<std::string, std::vector<std::string>, std::less<>> entries_;
};

// Reads a configuration from its file, as at the start and at each reload.
using LoadSettings = std::function<Settings()>;

// The keys whose values differ, defaults counted; a list's own key ("sensors") if its names differ.
std::vector<std::string> changed_keys(const Settings& before, const Settings& after);

}  // namespace aortc
