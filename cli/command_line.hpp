// Declares subcommands and their flags through a thin wrapper of CLI11, which is too slow to compile for
// every tool to include.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/version.hpp"
#include "config/config_arguments.hpp"

namespace CLI {
class App;
}

namespace aortc {

struct Tool;

// One subcommand. Names are as in CLI11: "--frames", or "CONFIG" for a positional argument.
class Command {
 public:
  Command(CLI::App& app, std::function<int()>& chosen) : app_(app), chosen_(chosen) {}

  // T is std::string, std::vector<std::string>, int64_t or double. Its present value is the default.
  template <class T>
  void option(const std::string& name, T& value, const std::string& help);
  void required(const std::string& name, std::string& value, const std::string& help);
  void required(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);

  // As it is typed: "calibrate dark".
  std::string name() const;
  // Those that have been declared so far.
  std::vector<std::string> flags() const;

  // Refuses each of these flags unless `has_effect`, which is asked once all arguments are parsed. `when`
  // reads like "with --calibrate".
  void only_if(std::vector<std::string> flags, std::function<bool()> has_effect, std::string when);
  // These run around the action, in the order in which they were declared. A check throws to refuse.
  void before(std::function<void()> check);
  void after(std::function<void(bool succeeded)> finish);

  // What the subcommand does: it returns the exit status, or throws. It must own the values above.
  void action(std::function<int()> run);
  // Use this instead of action() when the user must name one of these nested subcommands.
  void subcommands(const std::vector<Tool>& tools);

 private:
  struct Hooks {
    std::vector<std::function<void()>> before;
    std::vector<std::function<void(bool)>> after;
  };

  CLI::App& app_;
  std::function<int()>& chosen_;
  std::shared_ptr<Hooks> hooks_ = std::make_shared<Hooks>();
};

// Splits the values of a repeatable, comma-separated flag into names. Returns `fallback` if there are none.
std::vector<std::string> names_in(const std::vector<std::string>& lists,
                                  std::vector<std::string> fallback = {});

// Declares CONFIG, --engine and --set, for a subcommand that reads a configuration.
void declare_config(Command& command, ConfigArguments& config,
                    const std::string& help = "The configuration, a YAML file");
// Declares only --engine and --set, for a subcommand whose configuration is optional or generated.
void declare_overrides(Command& command, ConfigArguments& config);

// Several CONFIG files, one for each loop, which share --engine and --set.
struct SeveralConfigs {
  void declare(Command& command);
  std::vector<LoadSettings> loads(bool for_ranks = false) const;

  std::vector<std::string> files;
  ConfigArguments common;
};

struct Tool {
  const char* name;
  const char* summary;
  void (*declare)(Command& command);
};

// Parses the arguments and runs one tool. Turns what it throws into one line and an exit status.
int run_tools(int argc, char** argv, const std::vector<Tool>& tools);

}  // namespace aortc
