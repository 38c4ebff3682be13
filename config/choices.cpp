#include "config/choices.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/text.hpp"

namespace aortc {
namespace {

// The rows that belong to some of the key's choices. They are sorted choice by choice, the most widely shared
// first, which decides the one that is reported if several are wrong.
std::vector<const KeySpec*> rows_owned_by(const KeySpec& choice_row) {
  std::vector<const KeySpec*> owned;
  for (const KeySpec& spec : schema()) {
    if (spec.owner.path == choice_row.path) owned.push_back(&spec);
  }
  const auto choices = split(choice_row.choices, '|');
  std::ranges::stable_sort(owned, {}, [&](const KeySpec* spec) {
    const auto owners = split(spec->owner.choices, '|');
    return std::pair(std::ranges::find(choices, owners.front()) - choices.begin(), -std::ssize(owners));
  });
  return owned;
}

}  // namespace

std::vector<std::string_view> choices_of(std::string_view key) { return split(find_key(key)->choices, '|'); }

std::string alternatives_text(std::span<const std::string_view> words) {
  if (words.size() == 1) return std::string(words.front());
  return fmt::format("{} or {}", fmt::join(words.first(words.size() - 1), ", "), words.back());
}

bool belongs_to(const KeySpec& spec, std::string_view choice) {
  return std::ranges::count(split(spec.owner.choices, '|'), choice) > 0;
}

std::string checked_choice(const Settings& settings, std::string_view key) {
  std::string choice = settings.text(key);
  const size_t depth = split(key, '.').size() - 1;
  const std::string_view prefix = key.substr(0, key.rfind('.') + 1);
  for (const KeySpec* spec : rows_owned_by(*find_key(key))) {
    if (belongs_to(*spec, choice)) continue;
    // A row that lies deeper than the choice's own key is refused with its whole section.
    const std::string_view sibling = split(spec->path, '.').at(depth);
    settings.refuse_if_given(fmt::format("{}{}", prefix, sibling),
                             fmt::format("{}: {}", key, fmt::join(split(spec->owner.choices, '|'), " or ")));
  }
  return choice;
}

}  // namespace aortc
