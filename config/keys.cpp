#include "config/keys.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "config/schema.hpp"
#include "config/spelling.hpp"

namespace aortc {
namespace {

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

// "wfs" for "sensors.wfs.dark"; empty outside the lists.
std::string_view entry_name(std::string_view key) {
  const size_t dot = key.find('.');
  if (dot == std::string_view::npos || !is_list(key.substr(0, dot))) return {};
  const std::string_view rest = key.substr(dot + 1);
  return rest.substr(0, rest.find('.'));
}

// "sensors.*.dark" for "sensors.wfs.dark".
std::string schema_path(std::string_view key) {
  std::string path(key);
  const std::string_view name = entry_name(key);
  if (!name.empty()) path.replace(key.find('.') + 1, name.size(), "*");
  const std::string any_name = std::string(parent_of(path)) + ".*";
  if (std::ranges::count(schema(), any_name, &KeySpec::path) > 0) path = any_name;
  return path;
}

// Every key and section, in the schema's order, with `name` for the entries of the lists.
std::vector<std::string> all_keys(std::string_view name) {
  std::vector<std::string> keys;
  for (const KeySpec& spec : schema()) {
    for (std::string_view path = spec.path; !path.empty(); path = parent_of(path)) {
      std::string key = key_for_entry(path, name);
      if (std::ranges::find(keys, key) == keys.end()) keys.push_back(std::move(key));
    }
  }
  return keys;
}

std::string suggestion_for(std::string_view key) {
  const std::string_view name = entry_name(key);
  const bool names_entry = !name.empty() && last_part(key) != name;
  const std::vector<std::string> keys = all_keys(names_entry ? name : "NAME");
  std::string by_spelling = nearest(key, keys);
  if (edit_distance(key, by_spelling) <= 1) return by_spelling;

  // The key is no simple typo. It may be the right word at the wrong depth, or lack its unit suffix.
  std::vector<std::string> by_word;
  for (const std::string& candidate : keys) {
    const std::string_view word = last_part(candidate);
    if (word == last_part(key) || word.substr(0, word.rfind('_')) == last_part(key))
      by_word.push_back(candidate);
  }
  return by_word.empty() ? by_spelling : nearest(key, by_word);
}

}  // namespace

const KeySpec* find_key(std::string_view key) {
  const std::string path = schema_path(key);
  const auto row = std::ranges::find(schema(), path, &KeySpec::path);
  return row == schema().end() ? nullptr : &*row;
}

bool is_section(std::string_view key) {
  const std::string path = schema_path(key);
  return std::ranges::any_of(schema(), [&](const KeySpec& spec) { return is_below(spec.path, path); });
}

bool is_list(std::string_view key) { return std::ranges::find(kLists, key) != std::end(kLists); }

bool is_below(std::string_view key, std::string_view section) {
  return key.size() > section.size() && key.starts_with(section) && key[section.size()] == '.';
}

std::string_view parent_of(std::string_view key) {
  const size_t dot = key.rfind('.');
  return key.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string key_for_entry(std::string_view path, std::string_view name) {
  std::string key(path);
  if (key.ends_with(".*") && !is_list(parent_of(key)))
    key.replace(key.size() - 1, 1, key.ends_with(".offsets.*") ? "CHANNEL" : "KEY");
  if (const size_t star = key.find('*'); star != std::string::npos) key.replace(star, 1, name);
  return key;
}

std::string nearest(std::string_view word, std::span<const std::string> candidates) {
  return *std::ranges::min_element(
      candidates, {}, [&](const std::string& candidate) { return edit_distance(word, candidate); });
}

std::string keys_in(std::string_view section) {
  std::vector<std::string> children;
  for (const std::string& key : all_keys(is_list(section) ? "NAME" : entry_name(section))) {
    if (parent_of(key) == section) children.emplace_back(last_part(key));
  }
  return fmt::format("{}", fmt::join(children, ", "));
}

std::string why_not_a_key(std::string_view key) {
  if (last_part(key) == "name" && is_list(parent_of(parent_of(key)))) {
    return "an entry's name is part of its keys, and cannot be read or set by itself";
  }
  if (!is_section(key)) return fmt::format("unknown key; did you mean '{}'?", suggestion_for(key));
  return "found a section, expected one of the keys in it: " + keys_in(key);
}

}  // namespace aortc
