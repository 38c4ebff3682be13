// Implements the saving half of yaml.hpp: writes Settings as YAML, with their arrays in files beside it.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/yaml.hpp"
#include "formats/box_table.hpp"
#include "formats/fits.hpp"

namespace aortc {
namespace {

bool is_box_table(std::string_view key) { return find_key(key)->kind == Kind::box_table; }

// Settings hold no control characters, so only the quote itself needs escaping.
std::string in_quotes(std::string_view text) {
  return fmt::format("'{}'", fmt::join(split(text, '\''), "''"));
}

struct ToYaml {
  const std::string& key;
  std::string_view label;

  std::string operator()(bool flag) const { return flag ? "true" : "false"; }
  std::string operator()(double number) const { return fmt::format("{}", number); }
  std::string operator()(const std::string& text) const { return in_quotes(text); }
  std::string operator()(const Array& /*array*/) const { return in_quotes(array_file_name(key, label)); }
  template <class Item>
  std::string operator()(const std::vector<Item>& list) const {
    std::vector<std::string> items(list.size());
    std::ranges::transform(list, items.begin(), *this);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
};

class YamlWriter {
 public:
  YamlWriter(const Settings& settings, const std::map<std::string, std::string>& labels)
      : settings_(settings), labels_(labels) {}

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
    const std::string label = labels_.contains(key) ? labels_.at(key) : "";
    text_ += fmt::format("{:{}}{}: {}\n", "", 2 * depth, last, std::visit(ToYaml{key, label}, value));
    open_sections_.assign(parts.begin(), parts.end() - 1);
  }

  const Settings& settings_;
  const std::map<std::string, std::string>& labels_;
  std::vector<std::string> open_sections_;
  std::string text_;
};

void refuse_existing(const std::filesystem::path& file) {
  std::error_code ignored;
  if (exists(symlink_status(file, ignored))) {
    throw InputError(file.string(), {}, "the file exists already; save into another directory");
  }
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
  return YamlWriter(settings, labels).write();
}

std::filesystem::path save_settings(const Settings& settings, const std::filesystem::path& directory) {
  std::filesystem::path yaml_file = directory / "config.yaml";
  refuse_existing(yaml_file);
  for (const auto& [key, setting] : settings.given()) {
    if (std::holds_alternative<Array>(setting.value)) refuse_existing(directory / array_file_name(key));
  }
  std::error_code error;
  create_directories(directory, error);
  if (error) throw InputError(directory.string(), {}, "cannot create the directory: " + error.message());

  std::vector<std::filesystem::path> written;
  try {
    for (const auto& [key, setting] : settings.given()) {
      const auto* array = std::get_if<Array>(&setting.value);
      if (array == nullptr) continue;
      const std::filesystem::path file = directory / array_file_name(key);
      save_array(key, *array, file);
      written.push_back(file);
    }
    // config.yaml is written last, so that it never exists without its arrays.
    write_new_text_file(yaml_file, settings_text(settings));
  } catch (...) {
    for (const std::filesystem::path& file : written) remove(file, error);
    throw;
  }
  return yaml_file;
}

}  // namespace aortc
