#include "cli/command_line.hpp"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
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

}  // namespace

template <class T>
void Command::option(const std::string& name, T& value, const std::string& help) {
  CLI::Option* option = app_.add_option(name, value, help);
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    if (name.starts_with('-'))
      option->allow_extra_args(false);  // or it would swallow the positionals after it
  } else if (value != T{}) {
    option->capture_default_str();
  }
}
template void Command::option(const std::string&, std::string&, const std::string&);
template void Command::option(const std::string&, std::vector<std::string>&, const std::string&);
template void Command::option(const std::string&, int64_t&, const std::string&);
template void Command::option(const std::string&, double&, const std::string&);

void Command::required(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->required();
}

void Command::required(const std::string& name, std::vector<std::string>& values, const std::string& help) {
  app_.add_option(name, values, help)->required();
}

void Command::flag(const std::string& name, bool& value, const std::string& help) {
  app_.add_flag(name, value, help);
}

std::string Command::name() const {
  std::string words = app_.get_name();
  for (const CLI::App* above = app_.get_parent(); above->get_parent() != nullptr; above = above->get_parent())
    words.insert(0, above->get_name() + " ");
  return words;
}

std::vector<std::string> Command::flags() const {
  std::vector<std::string> names;
  for (const CLI::Option* option : std::as_const(app_).get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  return names;
}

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
    Command command(*app_.add_subcommand(tool.name, tool.summary), chosen_);
    tool.declare(command);
    names.emplace_back(tool.name);
  }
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
  command.option("--set", config.assignments, "KEY=VALUE, in place of the configured value; may be repeated");
  command.before([&config] {
    for (const std::string& assignment : config.assignments) {
      if (!config.engine.empty() && trimmed(split(assignment, '=')[0]) == "engine")
        throw InputError("--set", "engine", "found it with --engine, expected one of the two");
    }
  });
}

void SeveralConfigs::declare(Command& command) {
  command.required("CONFIG", files,
                   "The configuration, a YAML file; or several, for a loop each in one process");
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

int run_tools(int argc, char** argv, const std::vector<Tool>& tools) {
  start_logging();
  try {
    CLI::App app("An adaptive-optics real-time controller", "aortc");
    app.set_version_flag("--version", "aortc " + program_version());
    app.require_subcommand(0, 1);
    std::function<int()> chosen;
    for (const Tool& tool : tools) {
      Command command(*app.add_subcommand(tool.name, tool.summary), chosen);
      tool.declare(command);
    }
    try {
      app.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app.exit(request);
    } catch (const CLI::ParseError& error) {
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
