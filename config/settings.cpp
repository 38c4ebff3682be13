#include "config/settings.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/disk_array.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "config/array_file.hpp"
#include "config/keys.hpp"
#include "config/validate.hpp"
#include "config/yaml_value.hpp"

namespace aortc {
namespace {

bool in_vector_sensor(const Settings& settings, std::string_view key) {
  if (!key.starts_with("sensors.")) return false;
  const auto type = settings.given().find(fmt::format("sensors.{}.type", split(key, '.')[1]));
  return type != settings.given().end() && std::get<std::string>(type->second.value) == "vector";
}

std::optional<Value> given_or_default(const Settings& settings, std::string_view key, const KeySpec& spec) {
  if (const auto found = settings.given().find(key); found != settings.given().end())
    return found->second.value;
  const std::string_view fallback =
      in_vector_sensor(settings, key) ? fallback_for_vector(spec) : spec.fallback;
  if (fallback.empty()) return std::nullopt;
  return value_from_yaml({spec, key, "default"}, parse_yaml(fallback, {.name = "default"}), {});
}

template <class Wanted>
Wanted value_as(const Settings& settings, std::string_view key, std::string_view wanted_name) {
  Value value = settings.value(key);
  if (auto* wanted = std::get_if<Wanted>(&value)) return std::move(*wanted);
  settings.fail(key, fmt::format("does not hold {}", wanted_name));
}

template <class Map>
void erase_below(Map& map, const std::string& key) {
  std::erase_if(map, [&](const auto& item) { return item.first == key || is_below(item.first, key); });
}

}  // namespace

void Settings::require_entry(std::string_view key, std::string_view origin) const {
  const std::vector<std::string_view> parts = split(key, '.');
  if (parts.size() < 2 || !is_list(parts[0])) return;
  const std::vector<std::string> known = names(parts[0]);
  if (std::ranges::find(known, parts[1]) != known.end()) return;
  const std::string hint =
      known.empty() ? "the list is empty" : fmt::format("did you mean '{}'?", nearest(parts[1], known));
  throw InputError(origin, key,
                   fmt::format("none of the {} is named {}; {}", parts[0], excerpt(parts[1]), hint));
}

const KeySpec& Settings::spec_of(std::string_view key, std::string_view origin) const {
  require_entry(key, origin);
  const KeySpec* spec = find_key(key);
  if (spec == nullptr) throw InputError(origin, key, why_not_a_key(key));
  return *spec;
}

void Settings::add_entry(std::string_view list, std::string_view name, std::string origin) {
  if (!is_list(list)) throw InputError(origin, list, "not a list, expected sensors, mirrors or offloads");
  const std::string name_key = fmt::format("{}.name", list);
  validated({*find_key("name"), name_key, origin}, std::string(name));
  std::vector<std::string>& known = entries_[std::string(list)];
  if (std::ranges::find(known, name) != known.end()) {
    throw InputError(origin, name_key,
                     fmt::format("found {} again, expected a different name for each", excerpt(name)));
  }
  if (known.size() == kMaxListEntries) {
    throw InputError(origin, list, fmt::format("found more than the limit of {} entries", kMaxListEntries));
  }
  known.emplace_back(name);
  mark_section(fmt::format("{}.{}", list, name), std::move(origin));
}

void Settings::set(std::string_view key, Value value, std::string origin) {
  Value checked = validated({spec_of(key, origin), key, origin}, std::move(value));
  auto* array = std::get_if<Array>(&checked);
  if (array != nullptr && array->values.size() > kPieceValues && array->disk_folder.empty() &&
      !disk_folder_for(key).empty()) {
    DiskArrayWriter writer(disk_folder_, array->shape);
    writer.append(array->values);
    *array = writer.finish(array->source);
  }
  store(key, {std::move(checked), std::move(origin)});
}

std::filesystem::path Settings::disk_folder_for(std::string_view key) const {
  const bool is_large = key == "reconstructor.matrix" || key == "controller.pseudo_open_loop.interaction";
  return is_large ? disk_folder_ : std::filesystem::path();
}

void Settings::set_file(std::string_view key, std::filesystem::path name, std::string origin) {
  store(key, {.value = Array(),
              .origin = std::move(origin),
              .pending = std::make_shared<ArrayFile>(std::move(name))});
}

bool Settings::has_pending_files() const {
  return std::ranges::any_of(given_, [](const auto& item) { return item.second.pending != nullptr; });
}

void Settings::finish_reading() {
  for (auto& [key, setting] : given_) {
    if (!setting.pending) continue;
    setting.value = array(key);
    setting.chosen = std::exchange(setting.pending, nullptr)->chosen();
  }
}

void Settings::store(std::string_view key, Setting setting) {
  const std::string& origin = setting.origin;
  const KeySpec& spec = spec_of(key, origin);
  if (spec.path.ends_with('*')) {
    validated({*find_key("name"), key, origin}, std::string(key.substr(parent_of(key).size() + 1)));
    if (!given_.contains(key) && keys_below(parent_of(key)).size() == kMaxChannels) {
      throw InputError(origin, key,
                       fmt::format("found more than the limit of {} {}", kMaxChannels,
                                   spec.path.ends_with(".offsets.*") ? "channels" : "keys"));
    }
  }
  // Copied first, since `key` may view one of the strings erased here.
  std::string own_key(key);
  given_.erase(std::string(parent_of(own_key)));
  erase_below(given_, own_key);
  given_.emplace(std::move(own_key), std::move(setting));
}

void Settings::erase(std::string_view key, std::string_view origin) {
  require_entry(key, origin);
  if (!is_section(key)) spec_of(key, origin);
  const std::string own_key(key);
  erase_below(given_, own_key);
  erase_below(section_origins_, own_key);
  entries_.erase(own_key);
  if (const auto list = entries_.find(parent_of(own_key)); list != entries_.end()) {
    std::erase(list->second, own_key.substr(list->first.size() + 1));
  }
}

void Settings::mark_section(std::string_view key, std::string origin) {
  section_origins_.insert_or_assign(std::string(key), std::move(origin));
}

bool Settings::has(std::string_view key) const {
  if (find_key(key) == nullptr && !is_section(key)) throw InputError({}, key, why_not_a_key(key));
  if (is_list(key)) return !names(key).empty();
  if (const std::string_view list = parent_of(key); is_list(list)) {
    return std::ranges::count(names(list), key.substr(list.size() + 1)) > 0;
  }
  return std::ranges::any_of(
      given_, [&](const auto& item) { return item.first == key || is_below(item.first, key); });
}

std::vector<std::string> Settings::names(std::string_view list) const {
  const auto found = entries_.find(list);
  return found == entries_.end() ? std::vector<std::string>{} : found->second;
}

std::vector<std::string> Settings::keys_below(std::string_view section) const {
  std::vector<std::string> keys;
  for (const auto& [key, setting] : given_) {
    if (is_below(key, section)) keys.push_back(key);
  }
  return keys;
}

std::vector<std::string> Settings::keys_of(const KeySpec& spec, std::string_view entry) const {
  const std::string key = key_for_entry(spec.path, entry);
  return spec.path.ends_with('*') ? keys_below(parent_of(key)) : std::vector{key};
}

void Settings::refuse_if_given(std::string_view key, std::string_view only_with) const {
  if (has(key)) fail(key, fmt::format("found it, expected it only with {}", only_with));
}

Value Settings::value(std::string_view key) const {
  const KeySpec& spec = spec_of(key, {});
  if (std::optional<Value> found = given_or_default(*this, key, spec)) return std::move(*found);
  if (has(key)) fail(key, why_not_a_key(key));
  const std::string_view first_sentence = spec.help.substr(0, spec.help.find(". "));
  fail(key, fmt::format("missing, expected {} ({})", expectation(spec), first_sentence));
}

bool Settings::flag(std::string_view key) const { return value_as<bool>(*this, key, "true or false"); }

double Settings::number(std::string_view key) const { return value_as<double>(*this, key, "one number"); }

bool Settings::is_none(std::string_view key) const {
  return spec_of(key, {}).may_be_none && has(key) && std::holds_alternative<std::string>(value(key));
}

std::optional<double> Settings::number_or_none(std::string_view key) const {
  return is_none(key) ? std::nullopt : std::optional(number(key));
}

int64_t Settings::integer(std::string_view key) const {
  if (spec_of(key, {}).kind != Kind::integer) fail(key, "does not hold a whole number");
  return static_cast<int64_t>(number(key));
}

std::string Settings::text(std::string_view key) const { return value_as<std::string>(*this, key, "text"); }

std::array<double, 2> Settings::pair(std::string_view key) const {
  const std::vector<double> both = numbers(key);
  if (both.size() != 2) fail(key, "does not hold a pair");
  return {both[0], both[1]};
}

std::vector<double> Settings::numbers(std::string_view key) const {
  return value_as<std::vector<double>>(*this, key, "a list of numbers");
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  return value_as<std::vector<std::string>>(*this, key, "a list of texts");
}

void Settings::fail(std::string_view key, std::string_view problem) const {
  for (std::string_view place = key; !place.empty(); place = parent_of(place)) {
    if (const auto found = given_.find(place); found != given_.end())
      throw InputError(found->second.origin, key, problem);
    if (const auto found = section_origins_.find(place);
        found != section_origins_.end() && !found->second.empty()) {
      throw InputError(found->second, key, problem);
    }
  }
  throw InputError(file_.string(), key, problem);
}

std::vector<std::string> changed_keys(const Settings& before, const Settings& after) {
  std::set<std::string> candidates;
  for (const Settings* settings : {&before, &after}) {
    for (const auto& [key, setting] : settings->given()) candidates.insert(key);
  }
  std::vector<std::string> changed;
  for (const char* list : kLists) {
    if (before.names(list) != after.names(list)) changed.emplace_back(list);
  }
  for (const std::string& key : candidates) {
    const KeySpec& spec = *find_key(key);
    if (given_or_default(before, key, spec) != given_or_default(after, key, spec)) changed.push_back(key);
  }
  return changed;
}

}  // namespace aortc
