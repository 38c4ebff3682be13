// Declares subcommands and their flags through a thin wrapper of CLI11, which is too slow to compile for
// every tool to include.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/version.hpp"
#include "config/config_arguments.hpp"

namespace CLI {
class App;
}

namespace aortc {

struct CommandSpec;
struct Tool;

// A word that an argument takes, such as an op of `ctl`. `operands` is what follows it: "KEY=VALUE...".
struct Choice {
  std::string word, operands, help;
};

// One subcommand. Its help, its completion and its part of the manual page are made from what it declares.
//
// A name is "--frames", or "OP" for a positional argument. The type of its value may follow, as in
// "--out DIR". Without one, --out takes a FILE, --seconds and --timeout SECONDS, --set a KEY=VALUE, an
// integer is N, a double a NUMBER, and any other type is the name in capitals. The shell completes FILE, DIR,
// KEY=VALUE and CONFIG. A CONFIG may be a loop's name, which is replaced by its file before any check runs.
class Command {
 public:
  Command(CLI::App& app, CommandSpec& spec, std::function<int()>& chosen);

  // T is std::string, std::vector<std::string>, int64_t or double. Its present value is the default.
  template <class T>
  void option(const std::string& name, T& value, const std::string& help);
  void required(const std::string& name, std::string& value, const std::string& help);
  void required(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void flag(const std::string& name, bool& value, const std::string& help);

  // Lists the words that an argument takes, for the shell to complete. The command checks the value itself.
  void offer(const std::string& name, std::span<const std::string_view> words);
  // These are also explained in the help, and any other word is refused.
  void choices(const std::string& name, const std::string& value, std::vector<Choice> choices);
  // Says that this command's CONFIG may be the folder of a recording.
  void allow_recording();

  // All of the program's commands. The tree is complete once an action runs.
  const CommandSpec& program() const;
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
    bool allows_recording = false;
  };

  template <class T>
  void declare_value(const std::string& name, T& value, const std::string& help, bool is_required);

  CLI::App& app_;
  CommandSpec& spec_;
  std::function<int()>& chosen_;
  std::shared_ptr<Hooks> hooks_ = std::make_shared<Hooks>();
};

// Splits the values of a repeatable, comma-separated flag into names. Returns `fallback` if there are none.
std::vector<std::string> names_in(const std::vector<std::string>& lists,
                                  std::vector<std::string> fallback = {});

// Declares CONFIG, --engine and --set, for a subcommand that reads a configuration.
void declare_config(Command& command, ConfigArguments& config,
                    const std::string& help = "The configuration: a YAML file, or a loop's name");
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

// The help of `command` shows "aortc COMMAND ARGUMENTS". The program's own examples have an empty `command`.
struct Example {
  std::string_view command, arguments, purpose;
};

// Parses the arguments and runs one tool. Turns what it throws into one line and an exit status.
int run_tools(int argc, char** argv, const std::vector<Tool>& tools, std::span<const Example> examples);

}  // namespace aortc
