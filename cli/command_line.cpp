#include "cli/command_line.hpp"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command_spec.hpp"
#include "cli/completion.hpp"
#include "cli/help_text.hpp"
#include "cli/loop_names.hpp"
#include "config/choices.hpp"
#include "daemon/host/log.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {
namespace {

// An unset shell variable must not pass for a flag that was left out, as a --lease that never ends.
void refuse_empty_values(const CLI::App& app) {
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional() && std::ranges::count(option->results(), "") > 0)
      throw InputError(option->get_name(), "", "found nothing, expected a value after it");
  }
}

template <class T>
std::string usual_type(const std::string& name) {
  if (name == "--out") return "FILE";
  if (name == "--seconds" || name == "--timeout") return "SECONDS";
  if (name == "--set") return "KEY=VALUE";
  if (std::is_same_v<T, int64_t>) return "N";
  if (std::is_same_v<T, double>) return "NUMBER";
  return upper_case(trimmed(name, "-"));
}

// CLI11 would only say that these words were not expected, or that something else is missing.
void refuse_unknown_command(const CommandSpec& program, std::span<const std::string> words) {
  const CommandSpec* spec = &program;
  for (const std::string& word : words) {
    if (spec->subcommands.empty() || word.starts_with('-')) return;
    spec = &spec->subcommand(word);
  }
}

void refuse_unknown_flag(const CLI::App& app, const CommandSpec& spec) {
  for (const std::string& word : app.remaining()) {
    if (word.starts_with('-') && word != "--")
      refuse_word(word.substr(0, word.find('=')), "a flag", spec.flag_names(), spec);
  }
  for (const CLI::App* below : app.get_subcommands())
    refuse_unknown_flag(*below, spec.subcommand(below->get_name()));
}

void add_examples(CommandSpec& spec, std::span<const Example> examples) {
  std::ranges::copy_if(examples, std::back_inserter(spec.examples),
                       [name = spec.typed_name()](const Example& one) { return one.command == name; });
  for (CommandSpec& below : spec.subcommands) add_examples(below, examples);
}

}  // namespace

Command::Command(CLI::App& app, CommandSpec& spec, std::function<int()>& chosen)
    : app_(app), spec_(spec), chosen_(chosen) {
  app_.formatter_fn(
      [&spec](const CLI::App*, const std::string&, CLI::AppFormatMode) { return help_text(spec); });
}

template <class T>
void Command::declare_value(const std::string& name, T& value, const std::string& help, bool is_required) {
  constexpr bool kRepeats = std::is_same_v<T, std::vector<std::string>>;
  const size_t space = name.find(' ');
  ArgumentSpec argument{
      .name = name.substr(0, space), .help = help, .is_required = is_required, .repeats = kRepeats};
  argument.type = space == std::string::npos ? usual_type<T>(name) : name.substr(space + 1);
  CLI::Option* option = app_.add_option(argument.name, value)->required(is_required);
  if constexpr (kRepeats) {
    if (argument.is_flag()) option->allow_extra_args(false);  // or it would swallow the positionals after it
  } else if (value != T{}) {
    argument.fallback = fmt::format("{}", value);
  }
  if constexpr (!std::is_arithmetic_v<T>) {
    if (argument.type == "CONFIG") {
      // The hooks own this function, so it must not own them.
      hooks_->before.insert(hooks_->before.begin(), [&value, &hooks = *hooks_] {
        if constexpr (kRepeats) {
          for (std::string& word : value) word = config_named_by(word, hooks.allows_recording);
        } else {
          value = config_named_by(value, hooks.allows_recording);
        }
      });
    }
  }
  spec_.arguments.push_back(std::move(argument));
}

template <class T>
void Command::option(const std::string& name, T& value, const std::string& help) {
  declare_value(name, value, help, false);
}
template void Command::option(const std::string&, std::string&, const std::string&);
template void Command::option(const std::string&, std::vector<std::string>&, const std::string&);
template void Command::option(const std::string&, int64_t&, const std::string&);
template void Command::option(const std::string&, double&, const std::string&);

void Command::required(const std::string& name, std::string& value, const std::string& help) {
  declare_value(name, value, help, true);
}

void Command::required(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  declare_value(name, values, help, true);
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_.add_flag(name, value);
  spec_.arguments.push_back({.name = name, .help = help});
}

void Command::offer(const std::string& name, std::span<const std::string_view> words) {
  for (const std::string_view word : words)
    spec_.argument(name).choices.push_back({.word = std::string(word)});
}

void Command::choices(const std::string& name, const std::string& value, std::vector<Choice> choices) {
  std::vector<std::string> words(choices.size());
  std::ranges::transform(choices, words.begin(), &Choice::word);
  spec_.argument(name).choices = std::move(choices);
  before([&spec = spec_, &value, words] {
    if (std::ranges::count(words, value) == 0)
      refuse_word(value, fmt::format("one of {}", fmt::join(words, ", ")), words, spec);
  });
}

void Command::allow_recording() { hooks_->allows_recording = true; }

const CommandSpec& Command::program() const {
  const CommandSpec* spec = &spec_;
  while (spec->parent != nullptr) spec = spec->parent;
  return *spec;
}

std::string Command::name() const { return spec_.typed_name(); }

std::vector<std::string> Command::flags() const { return spec_.flag_names(); }

void Command::only_if(std::vector<std::string> flags, std::function<bool()> has_effect, std::string when) {
  before([&app = app_, flags = std::move(flags), has_effect = std::move(has_effect), when = std::move(when)] {
    for (const std::string& flag : flags) {
      if (app.count(flag) > 0 && !has_effect())
        throw InputError(flag, "", "found it where it would have no effect, expected it only " + when);
    }
  });
}

void Command::before(std::function<void()> check) { hooks_->before.push_back(std::move(check)); }

void Command::after(std::function<void(bool)> finish) { hooks_->after.push_back(std::move(finish)); }

void Command::action(std::function<int()> run) {
  const auto with_hooks = [&app = app_, hooks = hooks_, run = std::move(run)] {
    refuse_empty_values(app);
    for (const auto& check : hooks->before) check();
    int status = 0;
    try {
      status = run();
    } catch (...) {
      for (const auto& finish : hooks->after) finish(false);
      throw;
    }
    for (const auto& finish : hooks->after) finish(status == 0);
    return status;
  };
  app_.callback([&chosen = chosen_, with_hooks] { chosen = with_hooks; });
}

void Command::subcommands(const std::vector<Tool>& tools) {
  app_.require_subcommand(0, 1);
  std::vector<std::string_view> names;
  for (const Tool& tool : tools) {
    spec_.subcommands.push_back({.name = tool.name, .summary = tool.summary, .parent = &spec_});
    Command command(*app_.add_subcommand(tool.name), spec_.subcommands.back(), chosen_);
    tool.declare(command);
    names.emplace_back(tool.name);
  }
  if (spec_.parent == nullptr) return;
  app_.callback([&chosen = chosen_, name = app_.get_name(), names] {
    if (!chosen)
      throw InputError(name, "", fmt::format("found no step, expected one of {}", fmt::join(names, ", ")));
  });
}

std::vector<std::string> names_in(const std::vector<std::string>& lists, std::vector<std::string> fallback) {
  std::vector<std::string> names;
  for (const auto& list : lists) {
    for (const auto name : split(list, ',')) names.emplace_back(trimmed(name));
  }
  return lists.empty() ? std::move(fallback) : std::move(names);
}

void declare_config(Command& command, ConfigArguments& config, const std::string& help) {
  command.required("CONFIG", config.file, help);
  declare_overrides(command, config);
}

void declare_overrides(Command& command, ConfigArguments& config) {
  command.option("--engine", config.engine,
                 alternatives_text(choices_of("engine")) + ", in place of the configured engine");
  command.offer("--engine", choices_of("engine"));
  command.option("--set", config.assignments,
                 "A value in place of the configured one; it changes no running daemon");
  command.before([&config] {
    for (const std::string& assignment : config.assignments) {
      if (!config.engine.empty() && trimmed(split(assignment, '=')[0]) == "engine")
        throw InputError("--set", "engine", "found it with --engine, expected one of the two");
    }
  });
}

void SeveralConfigs::declare(Command& command) {
  command.required(
      "CONFIG", files,
      "The configuration: a YAML file, or a loop's name. Several give a loop each, in one process");
  declare_overrides(command, common);
}

std::vector<LoadSettings> SeveralConfigs::loads(bool for_ranks) const {
  std::vector<LoadSettings> all(files.size());
  std::ranges::transform(files, all.begin(), [&](const std::string& file) {
    return [file, for_ranks, overrides = common.overrides()] {
      return load_configuration({.file = file, .assignments = overrides}, for_ranks);
    };
  });
  return all;
}

int run_tools(int argc, char** argv, const std::vector<Tool>& tools, std::span<const Example> examples) {
  start_logging();
  try {
    CommandSpec program{.name = "aortc", .summary = "An adaptive-optics real-time controller"};
    CLI::App app(program.summary, program.name);
    app.set_version_flag("--version", "aortc " + program_version());
    program.arguments.push_back({.name = "--version", .help = "Print the version"});
    std::function<int()> chosen;
    Command(app, program, chosen).subcommands(tools);
    add_examples(program, examples);

    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    if (words.size() > 1 && words[0] == kCompleteFlag) {
      fmt::print("{}", completions(program, std::span(words).subspan(1)));
      return 0;
    }
    refuse_unknown_command(program, words);
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app.exit(request);
    } catch (const CLI::ParseError& error) {
      refuse_unknown_flag(app, program);
      throw InputError("", "", std::string(error.what()) + " (see --help)");
    }
    if (!chosen)
      throw InputError("", "", "found no command, expected one such as demo, check or run (see --help)");
    return chosen();
  } catch (const InputError& error) {
    log_fatal(error.what());
    return 2;
  } catch (const std::exception& error) {
    log_fatal(error.what());
    return 1;
  }
}

}  // namespace aortc
