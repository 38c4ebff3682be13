#include "cli/help_text.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace aortc {
namespace {

using HelpRows = std::vector<std::pair<std::string, std::string>>;

size_t help_columns() {
  constexpr size_t kFewest = 60, kMost = 110;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return kMost;
  return std::clamp<size_t>(size.ws_col, kFewest, kMost);
}

// A heading, and under it each term with its meaning wrapped beside it.
std::string help_section(std::string_view heading, const HelpRows& rows) {
  if (rows.empty()) return "";
  const size_t columns = help_columns();
  size_t widest = 0;
  for (const auto& row : rows) widest = std::max(widest, row.first.size());
  std::string text = fmt::format("\n{}:\n", heading);
  for (const auto& [term, meaning] : rows) {
    std::string line = fmt::format("  {:<{}} ", term, widest);
    const size_t margin = line.size();
    for (const std::string_view word : split(meaning, ' ')) {
      if (line.size() > margin && line.size() + 1 + word.size() > columns)
        text += std::exchange(line, std::string(margin, ' ')) + "\n";
      line.append(" ").append(word);
    }
    text += line + "\n";
  }
  return text;
}

std::string explained_choices(const ArgumentSpec& argument) {
  HelpRows rows;
  for (const Choice& choice : argument.choices) {
    if (!choice.help.empty()) rows.emplace_back(choice.word + " " + choice.operands, choice.help);
  }
  return help_section(argument.name + " is one of", rows);
}

}  // namespace

std::string help_text(const CommandSpec& command) {
  HelpRows subcommands, positionals, flags;
  std::string choices;
  for (const CommandSpec& below : command.subcommands) subcommands.emplace_back(below.name, below.summary);
  for (const ArgumentSpec& argument : command.arguments) {
    (argument.is_flag() ? flags : positionals).emplace_back(argument.synopsis(), argument.description());
    choices += explained_choices(argument);
  }
  flags.emplace_back("--help", "Print this help; -h does the same");

  std::string text =
      fmt::format("{}\n\nUsage: {}\n", command.summary, trimmed(command.full_name() + " " + command.usage()));
  text += help_section(command.parent == nullptr ? "Commands" : "Steps", subcommands) +
          help_section("Arguments", positionals) + choices + help_section("Options", flags);
  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format("  # {}\n  {}\n", example.purpose,
                        trimmed(fmt::format("{} {}", command.full_name(), example.arguments)));
  }
  return text;
}

}  // namespace aortc
