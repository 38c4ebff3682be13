#include "config/json_schema.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "config/keys.hpp"
#include "config/link_keys.hpp"
#include "config/validate.hpp"
#include "formats/box_table.hpp"

namespace aortc {
namespace {

using Rule = nlohmann::ordered_json;

Rule any_of(std::initializer_list<Rule> rules) { return {{"anyOf", Rule(std::vector(rules))}}; }
Rule list_of(const Rule& item) { return {{"type", "array"}, {"items", item}}; }

Rule list_of(const Rule& item, size_t count) {
  Rule rule = list_of(item);
  rule.update({{"minItems", count}, {"maxItems", count}});
  return rule;
}

Rule number_rule(const KeySpec& spec) {
  Rule rule{{"type", wants_whole(spec) ? "integer" : "number"}};
  if (spec.min == kAboveZero) {
    rule["exclusiveMinimum"] = 0;
  } else if (spec.min > KeySpec().min) {
    rule["minimum"] = spec.min;
  }
  if (spec.max < KeySpec().max) rule["maximum"] = spec.max;
  return rule;
}

// Integers are allowed because YAML reads a name made only of digits as a number.
Rule name_rule(bool of_file) {
  return {{"type", {"string", "integer"}},
          {"pattern", of_file ? "^[A-Za-z0-9_-][A-Za-z0-9_.-]*$" : "^[A-Za-z0-9_-]+$"},
          {"maxLength", of_file ? kMaxStreamNameLength : kMaxNameLength}};
}

Rule value_rule(const KeySpec& spec) {
  Rule number = number_rule(spec), text{{"type", "string"}};
  switch (spec.kind) {
    case Kind::flag:
      return {{"enum", {true, false, "yes", "no", "on", "off"}}};
    case Kind::choice:
      return {{"enum", split(spec.choices, '|')}};
    case Kind::name:
      return name_rule(spec.of_file);
    case Kind::endpoint:
      return {{"type", "string"}, {"pattern", "^(ipc|tcp)://"}};
    case Kind::pair:
      return any_of({number, list_of(number, 2)});
    case Kind::integers:
      return any_of({number, list_of(number)});
    case Kind::texts:
      return any_of({text, list_of(text)});
    case Kind::array:
      return any_of({number, text, list_of(number), list_of(list_of(number))});
    case Kind::box_table:
      return any_of({text, list_of(list_of({{"type", "integer"}, {"minimum", 0}}, kBoxColumns.size()))});
    case Kind::scalar:
      return {{"type", {"number", "string", "boolean"}}};
    case Kind::text:
    case Kind::path:
      return text;
    default:
      return number;
  }
}

std::string_view kind_name(Kind kind) {
  switch (kind) {
    case Kind::flag:
      return "flag";
    case Kind::integer:
      return "integer";
    case Kind::number:
      return "number";
    case Kind::choice:
      return "choice";
    case Kind::name:
      return "name";
    case Kind::text:
      return "text";
    case Kind::scalar:
      return "scalar";
    case Kind::path:
      return "path";
    case Kind::endpoint:
      return "endpoint";
    case Kind::pair:
      return "pair";
    case Kind::integers:
      return "integers";
    case Kind::texts:
      return "texts";
    case Kind::array:
      return "array";
    case Kind::box_table:
      return "box_table";
  }
  return {};
}

// The entry among the keys of links that a row was made from, or null.
const LinkKey* link_key_of(const KeySpec& spec) {
  for (const LinkRole role : {LinkRole::source, LinkRole::sink, LinkRole::offload}) {
    if (std::ranges::count(link_rows(role), spec.path, &KeySpec::path) == 0) continue;
    for (const LinkKey& key : link_keys()) {
      if (spec.path.ends_with(fmt::format(".{}", key.name))) return &key;
    }
  }
  return nullptr;
}

// What JSON Schema has no keyword for. Editors ignore it, and scripts/write-keys-page reads it.
Rule annotation(const KeySpec& spec) {
  constexpr std::string_view kChangeNames[] = {"live", "open", "restart"};
  Rule facts{{"kind", kind_name(spec.kind)}, {"change", kChangeNames[static_cast<size_t>(spec.change)]}};
  if (!spec.owner.path.empty())
    facts["only_with"] = {{"key", spec.owner.path}, {"choices", split(spec.owner.choices, '|')}};
  if (const LinkKey* key = link_key_of(spec)) facts["transport"] = key->transport;
  return facts;
}

Rule key_rule(const KeySpec& spec) {
  constexpr std::string_view kChanges[] = {"It changes live", "It changes while the loop is open",
                                           "A change takes a restart"};
  Rule rule = spec.may_be_none ? any_of({value_rule(spec), {{"const", kNone}}}) : value_rule(spec);
  std::string description = fmt::format("{}.\n\n{}.", spec.help, kChanges[static_cast<size_t>(spec.change)]);
  description.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(description.front())));
  rule["description"] = description;
  rule["x-aortc"] = annotation(spec);
  if (spec.fallback.empty()) return rule;
  const Rule parsed = Rule::parse(spec.fallback, nullptr, /*allow_exceptions=*/false);
  rule["default"] = parsed.is_discarded() ? Rule(spec.fallback) : parsed;
  return rule;
}

Rule rule_at(const std::string& path);

Rule section_rule(const std::string& path) {
  Rule rule{{"type", "object"}, {"additionalProperties", false}};
  if (path.ends_with(".*")) {
    if (path != "offloads.*") rule["required"] = {"name"};
    rule["properties"]["name"] = name_rule(false);
  }
  const std::string prefix = path.empty() ? "" : path + ".";
  for (const KeySpec& spec : schema()) {
    if (!spec.path.starts_with(prefix)) continue;
    const std::string word(split(spec.path.substr(prefix.size()), '.').front());
    if (word == "*") {
      rule["additionalProperties"] = key_rule(spec);  // channels, which the user names
    } else if (!rule.contains("properties") || !rule["properties"].contains(word)) {
      rule["properties"][word] = rule_at(prefix + word);
    }
  }
  return rule;
}

// A path may be a value, a section or both.
Rule rule_at(const std::string& path) {
  if (is_list(path)) {
    Rule rule = list_of(section_rule(path + ".*"));
    rule["maxItems"] = kMaxListEntries;
    return rule;
  }
  const auto own = std::ranges::find(schema(), path, &KeySpec::path);
  const bool has_keys =
      std::ranges::any_of(schema(), [&](const KeySpec& spec) { return is_below(spec.path, path); });
  if (own == schema().end()) return section_rule(path);
  return has_keys ? any_of({key_rule(*own), section_rule(path)}) : key_rule(*own);
}

}  // namespace

Rule json_schema() {
  Rule rule{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "aortc configuration"}};
  rule.update(section_rule(""));
  return rule;
}

}  // namespace aortc
