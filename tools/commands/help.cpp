// `aortc help` prints the help of a command, or the manual page.
#include <spdlog/fmt/fmt.h>

#include "cli/help_text.hpp"
#include "tools/commands/manual_page.hpp"

namespace aortc {

void declare_help(Command& command) {
  struct Arguments {
    std::string command, step;
    bool as_manual_page = false;
  };
  auto arguments = std::make_shared<Arguments>();
  command.option("COMMAND", arguments->command, "The command to explain; without it, all are listed");
  command.option("STEP", arguments->step, "One of that command's steps");
  command.flag("--man", arguments->as_manual_page, "Print the source of the manual page, with every command");
  command.only_if(
      {"--man"}, [arguments] { return arguments->command.empty(); }, "without a command");
  command.action([arguments, &program = command.program()] {
    const CommandSpec* asked = &program;
    for (const std::string& word : {arguments->command, arguments->step}) {
      if (!word.empty()) asked = &asked->subcommand(word);
    }
    fmt::print("{}", arguments->as_manual_page ? manual_page(program) : help_text(*asked));
    return 0;
  });
}

}  // namespace aortc
