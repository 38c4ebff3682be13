// What the commands have declared, as plain data. Help, completion and the manual page are made from it.
#pragma once

#include <list>

#include "cli/command_line.hpp"

namespace aortc {

// A flag or a positional argument.
struct ArgumentSpec {
  bool is_flag() const { return name.starts_with('-'); }
  // "--out FILE", "--json" or "CONFIG...".
  std::string synopsis() const;
  // The help, with the default and whether the flag is required or may be repeated.
  std::string description() const;

  std::string name;
  std::string type;  // empty for a flag without a value
  std::string help;
  std::string fallback;  // empty if the help says what happens without it
  bool is_required = false, repeats = false;
  std::vector<Choice> choices;
};

// The program, a command, or a step of a command.
struct CommandSpec {
  // "calibrate dark", and empty for the program.
  std::string typed_name() const;
  // "aortc calibrate dark".
  std::string full_name() const;
  // What follows the full name: "CONFIG --out DIR [OPTIONS]".
  std::string usage() const;
  std::vector<std::string> flag_names() const;

  // Returns null if there is none of that name.
  const CommandSpec* find_subcommand(std::string_view word) const;
  // Throws InputError, with a suggestion, if there is none of that name.
  const CommandSpec& subcommand(std::string_view word) const;
  // It must have been declared.
  ArgumentSpec& argument(std::string_view declared);

  std::string name, summary;
  const CommandSpec* parent = nullptr;
  std::vector<ArgumentSpec> arguments;
  std::list<CommandSpec> subcommands;  // a list, since each is pointed to
  std::vector<Example> examples;
};

// Throws InputError for a word that is not among the `known`, and suggests the one that was probably meant.
// `expected` reads like "a flag".
[[noreturn]] void refuse_word(std::string_view word, std::string_view expected,
                              std::span<const std::string> known, const CommandSpec& command);

// For ASCII.
std::string upper_case(std::string_view text);

}  // namespace aortc
