#include "tools/commands/manual_page.hpp"

#include <spdlog/fmt/fmt.h>

namespace aortc {
namespace {

constexpr std::string_view kPageOpening = R"(.nh
.ad l
.SH NAME
aortc \- adaptive-optics real-time controller
.SH SYNOPSIS
.B aortc
.I COMMAND
.RI [ ARGUMENTS ]
.SH DESCRIPTION
.B aortc
turns each wavefront-sensor frame into a mirror command, on an NVIDIA GPU or the CPU.
Frames and commands travel over ZeroMQ or shared memory, and control and telemetry over ZeroMQ.
No command that it sends is non-finite, outside its limits, or further than the configured step from the one before.
.PP
.I CONFIG
is a YAML file that describes the loop.
A loop's name, such as
.B bench
in the examples, stands for
.IR /etc/aortc/NAME.yaml ,
unless the working folder has a file of exactly that name.
Commands that talk to a running daemon also take its endpoint in place of
.IR CONFIG .
A command refuses any key or flag that it would not act on.
.PP
An array may be in a FITS, .npy, .npz, text, CSV, greyscale PNG or TIFF, or MATLAB file.
.IB FILE [ NAME ]
or
.IB FILE [ N ]
chooses one of several in a file.
.PP
No command replaces one of its inputs.
A file that the configuration names, or that the command did not write, is replaced only with
.B \-\-force
or, where a command has that flag,
.BR \-\-replace .
The exception is
.BR "calibrate \-\-apply" ,
which may replace the file of the key that it sets, and keeps the old one as
.IR NAME.old\-N.fits .
.SH OPTIONS
.TP
.BR \-h ", " \-\-help
Print the help of the program, or of the command before this flag.
.TP
.B \-\-version
Print the version.
.SH COMMANDS
)";

constexpr std::string_view kPageClosing = R"(.SH SIGNALS
.TP
.BR SIGTERM ", " SIGINT ", " SIGUSR1
The daemon ramps the mirror to its park shape and exits.
.TP
.B SIGHUP
The daemon reads its configuration again.
.SH EXIT STATUS
0 for success, 2 for bad usage, configuration or input, and 1 for anything else.
.SH FILES
.TP
.I /etc/aortc/NAME.yaml
The configuration of the service
.BR aortc@NAME .
.TP
.I /run/aortc/NAME/
Its sockets and its last command.
.TP
.I /var/lib/aortc/NAME/
The folder that it may write to, with the dumps of its flight recorder.
.TP
.I /usr/share/doc/aortc/
The manual, and example configurations.
.SH SEE ALSO
.BR systemctl (1),
.BR journalctl (1)
)";

// Keeps a line from being read as a request, and its characters from becoming typographic ones.
std::string roff_line(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text) {
    line += letter == '\\'   ? "\\e"
            : letter == '-'  ? "\\-"
            : letter == '\'' ? "\\(aq"
            : letter == '`'  ? "\\(ga"
            : letter == '~'  ? "\\(ti"
                             : std::string(1, letter);
  }
  return line + "\n";
}

std::string roff_item(std::string_view term, std::string_view meaning) {
  return ".TP\n.B\n" + roff_line(term) + roff_line(meaning);
}

std::string roff_argument(const ArgumentSpec& argument) {
  std::string choices;
  for (const Choice& choice : argument.choices) {
    if (!choice.help.empty())
      choices +=
          roff_item(choice.operands.empty() ? choice.word : choice.word + " " + choice.operands, choice.help);
  }
  return roff_item(argument.synopsis(), argument.description()) +
         (choices.empty() ? "" : ".RS\n" + choices + ".RE\n");
}

std::string roff_command(const CommandSpec& command) {
  std::string text =
      ".SS\n" + roff_line(command.full_name() + " " + command.usage()) + roff_line(command.summary + ".");
  for (const ArgumentSpec& argument : command.arguments) text += roff_argument(argument);
  for (const Example& example : command.examples) {
    text += ".PP\n" + roff_line(fmt::format("{}:", example.purpose)) + ".RS\n.B\n" +
            roff_line(fmt::format("{} {}", command.full_name(), example.arguments)) + ".RE\n";
  }
  for (const CommandSpec& step : command.subcommands) text += roff_command(step);
  return text;
}

}  // namespace

std::string manual_page(const CommandSpec& program) {
  // The page has no date, so that the same source always builds the same package.
  std::string page = fmt::format(".TH AORTC 1 \"\" \"aortc {}\"\n{}", program_version(), kPageOpening);
  for (const CommandSpec& command : program.subcommands) page += roff_command(command);
  return page.append(kPageClosing);
}

}  // namespace aortc
