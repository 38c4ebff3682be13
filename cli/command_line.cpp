#include "cli/command_line.hpp"

#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/choices.hpp"
#include "daemon/host/log.hpp"
#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {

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

void Command::action(std::function<int()> run) {
  app_.callback([&chosen = chosen_, run = std::move(run)] { chosen = run; });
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
}

void SeveralConfigs::declare(Command& command) {
  command.required("CONFIG", files,
                   "The configuration, a YAML file; or several, for a loop each in one process");
  declare_overrides(command, common);
}

std::vector<LoadSettings> SeveralConfigs::loads() const {
  std::vector<LoadSettings> all(files.size());
  std::ranges::transform(files, all.begin(), [&](const std::string& file) {
    return [file, overrides = common.overrides()] {
      return load_configuration({.file = file, .assignments = overrides});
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
