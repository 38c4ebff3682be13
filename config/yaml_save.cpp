// Implements the saving half of yaml.hpp: writes Settings as YAML, with their arrays in files beside it.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/saved_from.hpp"
#include "config/yaml.hpp"
#include "formats/box_table.hpp"
#include "formats/fits.hpp"

namespace aortc {
namespace {

// The name that stands in the YAML for a key whose value is in a file.
using FileNames = std::map<std::string, std::string>;

bool is_box_table(std::string_view key) { return find_key(key)->kind == Kind::box_table; }

// Settings hold no control characters, so only the quote itself needs escaping.
std::string in_quotes(std::string_view text) {
  return fmt::format("'{}'", fmt::join(split(text, '\''), "''"));
}

struct ToYaml {
  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(double number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return in_quotes(text); }
  std::string operator()(const Array& /*array*/) const { throw std::logic_error("an array has no file"); }
  template <class Item>
  std::string operator()(const std::vector<Item>& list) const {
    std::vector<std::string> items(list.size());
    std::ranges::transform(list, items.begin(), *this);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

class YamlWriter {
 public:
  YamlWriter(const Settings& settings, const FileNames& files) : settings_(settings), files_(files) {}

  std::string write() {
    text_ = fmt::format("version: {}\n", settings_.integer("version"));
    std::string_view previous_top = "version";
    for (const KeySpec& spec : schema()) {
      const std::string_view top = split(spec.path, '.')[0];
      if (top != previous_top) write_top(top);
      previous_top = top;
    }
    return text_;
  }

 private:
  void write_top(std::string_view top) {
    if (!is_list(top)) return write_keys(top, {});
    if (settings_.has(top)) text_ += fmt::format("{}:\n", top);
    for (const std::string& name : settings_.names(top)) {
      text_ += fmt::format("  - name: {}\n", in_quotes(name));
      open_sections_ = {std::string(top), name};
      write_keys(top, name);
    }
  }

  void write_keys(std::string_view top, std::string_view entry) {
    for (const KeySpec& spec : schema()) {
      if (spec.path != top && !is_below(spec.path, top)) continue;
      for (const std::string& key : settings_.keys_of(spec, entry)) {
        const auto found = settings_.given().find(key);
        if (found != settings_.given().end()) write_key(key, found->second.value);
      }
    }
  }

  void write_key(const std::string& key, const Value& value) {
    const std::vector<std::string_view> parts = split(key, '.');
    size_t depth = std::ranges::mismatch(parts, open_sections_).in1 - parts.begin();
    for (; depth + 1 < parts.size(); ++depth) text_ += fmt::format("{:{}}{}:\n", "", 2 * depth, parts[depth]);
    // Channel names are quoted, because YAML would misread one such as "null".
    const std::string last =
        find_key(key)->path.ends_with('*') ? in_quotes(parts.back()) : std::string(parts.back());
    const std::string text = files_.contains(key) ? in_quotes(files_.at(key)) : std::visit(ToYaml{}, value);
    text_ += fmt::format("{:{}}{}: {}\n", "", 2 * depth, last, text);
    open_sections_.assign(parts.begin(), parts.end() - 1);
  }

  const Settings& settings_;
  const FileNames& files_;
  std::vector<std::string> open_sections_;
  std::string text_;
};

void refuse_existing(const std::filesystem::path& file) {
  std::error_code ignored;
  if (exists(symlink_status(file, ignored))) {
    throw InputError(file.string(), {}, "the file exists already; save into another directory");
  }
}

// Loops may share a name, and a loop may be saved twice, so the label also comes from the contents.
std::string label_of(std::span<const std::byte> contents, std::span<const size_t> shape = {}) {
  StableHash hash;
  hash.add_words(std::as_bytes(shape));
  hash.add_words(contents);
  return fmt::format("{:08x}", hash.value() >> 32);
}

// Returns nothing if there is no tuning, or if it cannot be read from here, as that of a distant daemon.
std::optional<std::string> tuning_text(const Settings& settings) {
  if (!settings.has("tuning")) return std::nullopt;
  try {
    return read_text_file(settings.text("tuning"), kMaxYamlBytes);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

FileNames saved_names(const Settings& settings, const std::optional<std::string>& tuning) {
  const std::string loop = settings.text("name");
  FileNames files;
  for (const auto& [key, setting] : settings.given()) {
    if (const auto* array = std::get_if<Array>(&setting.value))
      files[key] = loop + "." + array_file_name(key, label_of(std::as_bytes(array->values), array->shape));
  }
  if (tuning)
    files["tuning"] = fmt::format("{}.tuning.{}.json", loop, label_of(std::as_bytes(std::span(*tuning))));
  return files;
}

}  // namespace

std::string array_file_name(const std::string& key, std::string_view label) {
  return fmt::format("{}{}{}.{}", key, label.empty() ? "" : ".", label, is_box_table(key) ? "csv" : "fits");
}

void save_array(const std::string& key, const Array& array, const std::filesystem::path& file) {
  if (is_box_table(key)) {
    write_new_text_file(file, box_table_text(array));
  } else {
    write_fits(file, array);
  }
}

std::string settings_text(const Settings& settings, const std::map<std::string, std::string>& labels) {
  FileNames files;
  for (const auto& [key, setting] : settings.given()) {
    if (std::holds_alternative<Array>(setting.value))
      files[key] = array_file_name(key, labels.contains(key) ? labels.at(key) : "");
  }
  return YamlWriter(settings, files).write();
}

std::filesystem::path save_settings(const Settings& settings, const std::filesystem::path& directory) {
  std::filesystem::path yaml_file = directory / "config.yaml";
  const auto tuning = tuning_text(settings);
  const FileNames files = saved_names(settings, tuning);
  refuse_existing(yaml_file);
  for (const auto& [key, name] : files) refuse_existing(directory / name);
  std::error_code error;
  create_directories(directory, error);
  if (error) throw InputError(directory.string(), {}, "cannot create the directory: " + error.message());

  std::vector<std::filesystem::path> written;
  try {
    for (const auto& [key, name] : files) {
      if (const auto* array = std::get_if<Array>(&settings.given().at(key).value)) {
        save_array(key, *array, directory / name);
      } else if (tuning) {
        write_new_text_file(directory / name, *tuning);
      }
      written.push_back(directory / name);
    }
    // config.yaml is written last, so that it never exists without its arrays.
    write_new_text_file(yaml_file, YamlWriter(settings, files).write());
  } catch (...) {
    for (const std::filesystem::path& file : written) remove(file, error);
    throw;
  }
  // The daemon makes no folders for its sockets or its record, so empty ones travel with the save.
  for (const auto& folder : folders_that_move(settings)) create_directories(directory / folder, error);
  return yaml_file;
}

}  // namespace aortc
