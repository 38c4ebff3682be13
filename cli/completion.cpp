#include "cli/completion.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "cli/loop_names.hpp"
#include "config/keys.hpp"
#include "config/schema.hpp"

namespace aortc {
namespace {

// What the words before the cursor have settled.
struct TypedLine {
  const CommandSpec* command;
  const ArgumentSpec* open_flag = nullptr;  // one that still lacks its value
  size_t positionals = 0;
  std::string config;
  const Choice* choice = nullptr;  // the op of `ctl`
  size_t operands = 0;             // of that choice
  bool asks_help = false;          // after `aortc help`, only commands and steps follow
};

const ArgumentSpec* flag_named(const CommandSpec& command, std::string_view name) {
  const auto found = std::ranges::find(command.arguments, name, &ArgumentSpec::name);
  return found == command.arguments.end() ? nullptr : &*found;
}

const ArgumentSpec* next_positional(const TypedLine& line) {
  size_t index = 0;
  for (const ArgumentSpec& argument : line.command->arguments) {
    if (!argument.is_flag() && (index++ == line.positionals || argument.repeats)) return &argument;
  }
  return nullptr;
}

void take_positional(TypedLine& line, const std::string& word) {
  const ArgumentSpec* argument = next_positional(line);
  ++line.positionals;
  if (argument == nullptr) return;
  if (line.choice != nullptr) ++line.operands;
  if (argument->type == "CONFIG") line.config = word;
  const auto choice = std::ranges::find(argument->choices, word, &Choice::word);
  if (choice != argument->choices.end()) line.choice = &*choice;
}

TypedLine follow_words(const CommandSpec& program, std::span<const std::string> words) {
  TypedLine line{&program};
  if (!words.empty() && words[0] == "help") {
    line.asks_help = true;
    words = words.subspan(1);
  }
  for (const std::string& word : words) {
    if (std::exchange(line.open_flag, nullptr) != nullptr) continue;
    if (word.starts_with('-')) {
      const ArgumentSpec* flag = flag_named(*line.command, word);
      if (flag != nullptr && !flag->type.empty()) line.open_flag = flag;
    } else if (const CommandSpec* below = line.command->find_subcommand(word)) {
      line.command = below;
    } else {
      take_positional(line, word);
    }
  }
  return line;
}

// The names in "sensors", "mirrors" or "offloads". There are none if CONFIG is an endpoint or unreadable.
std::vector<std::string> configured_names(const std::string& config, std::string_view list) {
  try {
    return load_settings(config_named_by(config, false), {}, Files::skip).names(list);
  } catch (const std::exception&) {
    return {};
  }
}

class Completer {
 public:
  Completer(TypedLine line, std::string_view word) : line_(std::move(line)), word_(word) {}

  std::string answer() {
    if (line_.open_flag != nullptr) {
      add_values(*line_.open_flag);
    } else if (word_.starts_with('-')) {
      if (!line_.asks_help) add_flags();
    } else if (!line_.command->subcommands.empty() || line_.asks_help) {
      for (const CommandSpec& below : line_.command->subcommands) add(below.name, below.summary);
    } else if (line_.choice != nullptr) {
      add_operands(line_.choice->operands);
    } else if (const ArgumentSpec* argument = next_positional(line_)) {
      add_values(*argument);
    } else {
      add_flags();
    }
    std::string text = fmt::format("{}\n", paths_);
    for (const auto& [word, help] : found_) text += fmt::format("{}\t{}\n", word, help);
    return text;
  }

 private:
  // A word that the shell would act on, such as a file's odd name, is left out.
  void add(const std::string& word, std::string_view help = {}) {
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("-_.,=").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (word.starts_with(word_) && std::ranges::all_of(word, is_plain)) found_.emplace(word, help);
  }

  void add_flags() {
    if (const size_t equals = word_.find('='); equals != std::string_view::npos) {
      const ArgumentSpec* flag = flag_named(*line_.command, word_.substr(0, equals));
      word_.remove_prefix(equals + 1);
      if (flag != nullptr) add_values(*flag);
      return;
    }
    add("--help", "Print the help");
    for (const ArgumentSpec& argument : line_.command->arguments) {
      if (argument.is_flag()) add(argument.name, argument.help);
    }
  }

  void add_values(const ArgumentSpec& argument) {
    // A flag that may be repeated also takes its words with commas between.
    const std::string earlier(word_.substr(0, argument.repeats ? word_.rfind(',') + 1 : 0));
    for (const Choice& choice : argument.choices) add(earlier + choice.word, choice.help);
    add_of_type(argument.type);
  }

  // `operands` reads like "KEY" or "[MIRROR...]".
  void add_operands(std::string_view operands) {
    const bool repeats = operands.find("...") != std::string_view::npos;
    if (operands.empty() || (line_.operands > 0 && !repeats)) return add_flags();
    add_of_type(trimmed(operands, "[.]"));
  }

  void add_of_type(std::string_view type) {
    if (type == "FILE" || type == "CONFIG") paths_ = "files";
    if (type == "DIR") paths_ = "folders";
    if (type == "CONFIG") {
      for (const std::string& name : loop_names()) add(name, fmt::format("a loop in {}", kLoopFolder));
    } else if (type == "SENSOR" || type == "MIRROR") {
      for (const std::string& name : configured_names(line_.config, lower_case(type) + "s")) add(name);
    } else if (type == "KEY") {
      add_keys("");
    } else if (type == "KEY=VALUE") {
      word_.find('=') == std::string_view::npos ? add_keys("=") : add_values_of_key();
    }
  }

  // Offers one part of a key at a time, since the whole list would fill the screen.
  void add_keys(const std::string& ending) {
    const std::string_view list = word_.substr(0, word_.find('.'));
    std::vector<std::string> entries{"*"};
    if (is_list(list) && list != word_) entries = configured_names(line_.config, list);
    const bool sets_live = !ending.empty() && line_.choice != nullptr;
    for (const KeySpec& spec : schema()) {
      if (sets_live && spec.change == Change::restart) continue;
      for (const std::string& entry : entries) {
        std::string key(spec.path);
        if (const size_t star = key.find(".*."); star != std::string::npos) key.replace(star + 1, 1, entry);
        const size_t dot = key.find('.', word_.size());
        dot == std::string::npos ? add(key + ending, spec.help) : add(key.substr(0, dot + 1));
      }
    }
  }

  void add_values_of_key() {
    const size_t equals = word_.find('=');
    const KeySpec* spec = find_key(word_.substr(0, equals));
    word_.remove_prefix(equals + 1);
    if (spec == nullptr) return;
    if (spec->kind == Kind::path || spec->kind == Kind::array || spec->kind == Kind::box_table)
      paths_ = "files";
    for (const std::string_view word : split(spec->kind == Kind::flag ? "true|false" : spec->choices, '|')) {
      if (!word.empty()) add(std::string(word));
    }
  }

  const TypedLine line_;
  std::string_view word_;  // what a candidate must begin with
  std::string_view paths_ = "none";
  std::map<std::string, std::string> found_;  // each candidate, with its description
};

}  // namespace

std::string completions(const CommandSpec& program, std::span<const std::string> words) {
  return Completer(follow_words(program, words.first(words.size() - 1)), words.back()).answer();
}

}  // namespace aortc
