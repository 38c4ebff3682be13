#include "cli/command_spec.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "config/spelling.hpp"

namespace aortc {

std::string ArgumentSpec::synopsis() const {
  if (!is_flag()) return repeats ? name + "..." : name;
  return type.empty() ? name : name + " " + type;
}

std::string ArgumentSpec::description() const {
  std::string text = help;
  if (!fallback.empty()) text += "; default: " + fallback;
  if (is_flag() && is_required) text += " (required)";
  if (is_flag() && repeats) text += " (repeatable)";
  return text;
}

std::string CommandSpec::typed_name() const {
  if (parent == nullptr) return "";
  return parent->parent == nullptr ? name : parent->typed_name() + " " + name;
}

std::string CommandSpec::full_name() const {
  return parent == nullptr ? name : parent->full_name() + " " + name;
}

std::string CommandSpec::usage() const {
  if (!subcommands.empty()) return parent == nullptr ? "COMMAND [ARGUMENTS]" : "STEP [ARGUMENTS]";
  std::vector<std::string> parts;
  for (const ArgumentSpec& one : arguments) {
    if (!one.is_flag()) parts.push_back(one.is_required ? one.synopsis() : "[" + one.synopsis() + "]");
  }
  for (const ArgumentSpec& one : arguments) {
    if (one.is_flag() && one.is_required) parts.push_back(one.synopsis());
  }
  if (std::ranges::any_of(arguments,
                          [](const ArgumentSpec& one) { return one.is_flag() && !one.is_required; }))
    parts.emplace_back("[OPTIONS]");
  return fmt::format("{}", fmt::join(parts, " "));
}

std::vector<std::string> CommandSpec::flag_names() const {
  std::vector<std::string> names{"--help"};
  for (const ArgumentSpec& one : arguments) {
    if (one.is_flag()) names.push_back(one.name);
  }
  return names;
}

const CommandSpec* CommandSpec::find_subcommand(std::string_view word) const {
  const auto found = std::ranges::find(subcommands, word, &CommandSpec::name);
  return found == subcommands.end() ? nullptr : &*found;
}

const CommandSpec& CommandSpec::subcommand(std::string_view word) const {
  if (const CommandSpec* found = find_subcommand(word)) return *found;
  std::vector<std::string> names;
  for (const CommandSpec& below : subcommands) names.push_back(below.name);
  if (names.empty())
    throw InputError(
        "", "", fmt::format("found {}, expected no step, since {} has none", excerpt(word), full_name()));
  refuse_word(word, parent == nullptr ? "a command" : "a step", names, *this);
}

ArgumentSpec& CommandSpec::argument(std::string_view declared) {
  const auto found = std::ranges::find(arguments, declared, &ArgumentSpec::name);
  if (found == arguments.end()) throw std::logic_error(fmt::format("{} has no {}", full_name(), declared));
  return *found;
}

void refuse_word(std::string_view word, std::string_view expected, std::span<const std::string> known,
                 const CommandSpec& command) {
  const auto meant = probably_meant(word, known);
  throw InputError(
      "", "",
      fmt::format("found {}, expected {} (see {} --help){}", excerpt(word), expected, command.full_name(),
                  meant ? fmt::format("; did you mean '{}'?", *meant) : ""));
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return upper;
}

}  // namespace aortc
