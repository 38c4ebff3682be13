// Implements the loading half of yaml.hpp. A file and its overrides become one list of edits before any is
// applied, so that a file that a later edit replaces is never opened.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/saved_from.hpp"
#include "config/yaml.hpp"
#include "config/yaml_value.hpp"
#include "formats/arrays/array_name.hpp"

namespace aortc {
namespace {

using Type = YamlNode::Type;

struct Edit {
  enum class Action { set, erase, begin_section, add_entry };

  Action action;
  std::string key;
  std::string origin;
  YamlNode node;                    // the value, or an entry's name
  std::filesystem::path directory;  // the base of its relative paths
};
using Action = Edit::Action;

// Turns a tree into edits, refusing keys that the schema lacks.
class Flattener {
 public:
  Flattener(const YamlSource& source, std::vector<Edit>& edits) : source_(source), edits_(edits) {}

  void add(const std::string& key, const YamlNode& node, int line) {
    const std::string origin = source_.origin(line);
    const bool has_value = find_key(key) != nullptr;
    if (!has_value && !is_section(key)) throw InputError(origin, key, why_not_a_key(key));
    if (node.type == Type::null && !source_.is_file) {
      edits_.push_back({Action::erase, key, origin});
    } else if (is_list(key)) {
      add_list(key, node, origin);
    } else if (node.type == Type::mapping && is_section(key)) {
      if (source_.is_file) edits_.push_back({Action::begin_section, key, origin});
      for (const YamlChild& child : node.children) add_child(key, child);
    } else if (has_value) {
      const std::filesystem::path file = source_.is_file ? source_.name : "";
      edits_.push_back({Action::set, key, origin, node, file.parent_path()});
    } else {
      throw InputError(
          origin, key,
          fmt::format("found {}, expected a mapping with keys from: {}", node.description(), keys_in(key)));
    }
  }

  void add_child(const std::string& section, const YamlChild& child) {
    const std::string key = section.empty() ? child.key : section + "." + child.key;
    if (child.key.find('.') != std::string::npos && (find_key(key) != nullptr || is_section(key))) {
      throw InputError(source_.origin(child.line), key,
                       "found a dotted key, expected each part nested in the one before");
    }
    add(key, *child.node, child.line);
  }

 private:
  void add_list(const std::string& list, const YamlNode& node, const std::string& origin) {
    if (node.type != Type::list) {
      throw InputError(
          origin, list,
          fmt::format("found {}, expected a list of entries, each like '- name: NAME'", node.description()));
    }
    edits_.push_back({Action::erase, list, origin});
    edits_.push_back({Action::begin_section, list, origin});
    Settings checked_names;  // a name must be sound before keys are made from it
    for (const YamlChild& item : node.children) {
      const std::vector<YamlChild>& children = item.node->children;
      const auto name = std::ranges::find(children, "name", &YamlChild::key);
      const bool numbered = name == children.end();
      if (numbered && (list != "offloads" || item.node->type != Type::mapping)) {
        throw InputError(source_.origin(item.line), list + ".name", "missing, expected a name in each entry");
      }
      const YamlNode label =
          numbered ? YamlNode{Type::scalar, std::to_string(&item - node.children.data())} : *name->node;
      const std::string name_origin = source_.origin(numbered ? item.line : name->line);
      if (label.type != Type::scalar)
        Target{*find_key("name"), list + ".name", name_origin}.refuse(label.description());
      checked_names.add_entry(list, label.text, name_origin);
      edits_.push_back({Action::add_entry, list, source_.origin(item.line), label});
      for (const YamlChild& child : children) {
        if (child.key != "name") add_child(list + "." + label.text, child);
      }
    }
  }

  const YamlSource& source_;
  std::vector<Edit>& edits_;
};

void add_file_edits(const std::filesystem::path& file, std::string_view only_section,
                    std::vector<Edit>& edits) {
  const YamlSource source{.name = file.string(), .is_file = true};
  const YamlNode root = parse_yaml(read_text_file(file, kMaxYamlBytes), source);
  if (root.type != Type::mapping) {
    throw InputError(
        source.name, {},
        fmt::format("found {}, expected a mapping of keys, such as 'sensors'", root.description()));
  }
  Flattener flattener(source, edits);
  for (const YamlChild& child : root.children) {
    if (only_section.empty() || child.key == only_section || child.key == kSavedFromKey)
      flattener.add_child({}, child);
  }
}

// Whether `text` names a file for this key. Such text is not parsed as YAML, so a name like "[old] dark
// #2.fits" needs no second layer of quotes.
bool is_file_for(const std::string& key, std::string_view text) {
  const KeySpec* spec = find_key(key);
  if (spec == nullptr || (spec->kind != Kind::array && spec->kind != Kind::box_table)) return false;
  const std::filesystem::path file = ArrayName(text).file;
  std::error_code ignored;
  return file.has_extension() && exists(file, ignored);
}

void add_assignment_edits(std::string_view assignment, std::string_view origin, std::vector<Edit>& edits) {
  const size_t equals = assignment.find('=');
  const std::string key(trimmed(assignment.substr(0, equals)));
  if (equals == std::string_view::npos || key.empty()) {
    throw InputError(origin, {}, fmt::format("found {}, expected KEY=VALUE", excerpt(assignment)));
  }
  const std::string_view text = trimmed(assignment.substr(equals + 1));
  if (text.size() > kMaxYamlBytes) throw InputError(origin, key, "the value is over the limit of 1 MB");
  const YamlSource source{.name = std::string(origin), .key = key};
  const YamlNode node =
      is_file_for(key, text) ? YamlNode{Type::scalar, std::string(text)} : parse_yaml(text, source);
  // An empty value is refused, so that an unset shell variable cannot silently drop a limit.
  if (node.type == Type::null && lower_case(text) != "null" && text != "~") {
    throw InputError(origin, key, "found no value, expected one after '='");
  }
  Flattener(source, edits).add(key, node, 0);
}

bool is_replaced(const std::string& key, std::span<const Edit> later) {
  return std::ranges::any_of(later, [&](const Edit& edit) {
    const bool covers = edit.key == key || is_below(key, edit.key);
    return edit.action == Action::set ? covers || is_below(edit.key, key)
                                      : edit.action == Action::erase && covers;
  });
}

Value value_of(const Edit& edit) {
  return value_from_yaml({*find_key(edit.key), edit.key, edit.origin}, edit.node, edit.directory);
}

bool names_an_array_file(const Edit& edit) {
  return edit.action == Action::set && find_key(edit.key)->kind == Kind::array &&
         names_a_file(*find_key(edit.key), edit.node);
}

std::filesystem::path file_of(const Edit& edit) {
  return named_file({*find_key(edit.key), edit.key, edit.origin}, edit.node, edit.directory);
}

std::vector<Edit> edits_of(std::span<const std::string> assignments, std::string_view origin) {
  std::vector<Edit> edits;
  for (const std::string& assignment : assignments) add_assignment_edits(assignment, origin, edits);
  return edits;
}

void apply_edits(Settings& settings, const std::vector<Edit>& edits, Files files,
                 ArrayCache* cache = nullptr) {
  const ArrayCache earlier = cache != nullptr ? std::exchange(*cache, {}) : ArrayCache();
  for (size_t i = 0; i < edits.size(); ++i) {
    const Edit& edit = edits[i];
    const bool is_unread = edit.action == Action::set && names_a_file(*find_key(edit.key), edit.node) &&
                           (files == Files::skip || is_replaced(edit.key, std::span(edits).subspan(i + 1)));
    if (edit.action == Action::erase || is_unread) {
      settings.erase(edit.key, edit.origin);
    } else if (edit.action == Action::begin_section) {
      settings.mark_section(edit.key, edit.origin);
    } else if (edit.action == Action::add_entry) {
      settings.add_entry(edit.key, edit.node.text, edit.origin);
    } else if (files == Files::pending && names_an_array_file(edit)) {
      settings.set_file(edit.key, file_of(edit), edit.origin);
    } else if (cache != nullptr && names_a_file(*find_key(edit.key), edit.node)) {
      // The cache entry includes the key, because two keys may round and check one file differently.
      const auto name = edit.directory / edit.node.text / edit.key;
      const Value value = earlier.contains(name) ? earlier.at(name) : value_of(edit);
      settings.set(edit.key, (*cache)[name] = value, edit.origin);
    } else {
      settings.set(edit.key, value_of(edit), edit.origin);
    }
  }
}

// The file's edits, with the paths of a saved one as they are here, and then the overrides'.
std::vector<Edit> all_edits(const std::filesystem::path& file, std::span<const std::string> overrides,
                            std::string_view only_section) {
  std::vector<Edit> edits;
  add_file_edits(file, only_section, edits);
  const size_t in_file = edits.size();
  for (const std::string& assignment : overrides) add_assignment_edits(assignment, "--set", edits);
  const auto last = std::ranges::find(edits.rbegin(), edits.rend(), kSavedFromKey, &Edit::key);
  if (last == edits.rend() || last->action != Action::set) return edits;
  const std::string saved_from = std::get<std::string>(value_of(*last));
  for (Edit& edit : std::span(edits).first(in_file)) {
    if (edit.action == Action::set && edit.node.type == Type::scalar)
      edit.node.text = relocated(*find_key(edit.key), edit.node.text, saved_from, edit.directory);
  }
  return edits;
}

Settings load(const std::filesystem::path& file, std::span<const std::string> overrides, Files files,
              std::string_view only_section, ArrayCache* cache = nullptr) {
  std::vector<Edit> edits = all_edits(file, overrides, only_section);
  std::erase_if(edits, [&](const Edit& edit) {
    return !only_section.empty() && split(edit.key, '.')[0] != only_section;
  });
  Settings settings(file);
  apply_edits(settings, edits, files, cache);
  return settings;
}

}  // namespace

Settings load_settings(const std::filesystem::path& file, std::span<const std::string> overrides,
                       Files files) {
  return load(file, overrides, files, {});
}

Settings load_settings(const std::filesystem::path& file, std::span<const std::string> overrides,
                       ArrayCache& cache) {
  return load(file, overrides, Files::read, {}, &cache);
}

void apply_assignments(Settings& settings, std::span<const std::string> assignments,
                       std::string_view origin) {
  apply_edits(settings, edits_of(assignments, origin), Files::pending);
}

std::map<std::string, std::filesystem::path> assigned_array_files(std::span<const std::string> assignments,
                                                                  std::string_view origin) {
  std::map<std::string, std::filesystem::path> files;
  for (const Edit& edit : edits_of(assignments, origin)) {
    if (names_an_array_file(edit)) files[edit.key] = file_of(edit);
  }
  return files;
}

Settings load_section(const std::filesystem::path& file, std::span<const std::string> overrides,
                      std::string_view section) {
  return load(file, overrides, Files::skip, section);
}

std::vector<std::pair<std::string, Value>> parse_assignment(
    std::string_view assignment, std::string_view origin, const std::map<std::string, Value>& already_read) {
  std::vector<Edit> edits;
  add_assignment_edits(assignment, origin, edits);
  std::vector<std::pair<std::string, Value>> values;
  for (const Edit& edit : edits) {
    if (edit.action != Action::set) {
      throw InputError(origin, edit.key,
                       "cannot be dropped or replaced whole here; give values, or edit the file and reload");
    }
    values.emplace_back(edit.key,
                        already_read.contains(edit.key) ? already_read.at(edit.key) : value_of(edit));
  }
  return values;
}

std::vector<AssignedKey> assigned_keys(std::string_view assignment) {
  std::vector<Edit> edits;
  add_assignment_edits(assignment, "--set", edits);
  std::vector<AssignedKey> keys;
  for (const Edit& edit : edits) {
    if (edit.action == Action::set || edit.action == Action::erase)
      keys.push_back({edit.key, edit.action == Action::erase});
  }
  return keys;
}

std::vector<NamedFile> named_files(const std::filesystem::path& file,
                                   std::span<const std::string> overrides) {
  std::vector<NamedFile> files;
  for (const Edit& edit : all_edits(file, overrides, {})) {
    if (edit.action != Action::set) continue;
    if (const KeySpec& spec = *find_key(edit.key); spec.kind == Kind::path || names_a_file(spec, edit.node))
      files.push_back({edit.key, edit.directory / with_home_folder(edit.node.text)});
  }
  return files;
}

}  // namespace aortc
