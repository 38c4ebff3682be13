// `aortc init`: writes the configuration of a new loop, ready for `aortc calibrate all`.
#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "cli/draft_configuration.hpp"
#include "cli/flat_room.hpp"
#include "cli/loop_names.hpp"
#include "cli/output_rule.hpp"
#include "cli/quoting.hpp"
#include "cli/signature.hpp"
#include "config/validate.hpp"
#include "pipeline/parameters/parameters.hpp"
#include "tools/init/config_text.hpp"
#include "transport/wiring.hpp"

namespace aortc::init {
namespace {

namespace fs = std::filesystem;

struct InitArguments {
  std::string file, service;
  Answers answers;
  OutputRule rule;
};

// An answer that may name an array file.
struct FileAnswer {
  std::string Answers::*answer;
  const char *key, *suffix_of_copy;
};
constexpr FileAnswer kFileAnswers[] = {{&Answers::flat, "mirrors.dm.offset", "flat.fits"},
                                       {&Answers::map, "mirrors.dm.map", "map.fits"}};

std::string loop_name(const InitArguments& arguments, const fs::path& file) {
  if (!arguments.service.empty()) return arguments.service;
  std::string name = file.stem().string().substr(0, kMaxNameLength);
  std::ranges::replace_if(
      name, [](char letter) { return kNameCharacters.find(letter) == std::string_view::npos; }, '_');
  return name;
}

fs::path file_to_write(const InitArguments& arguments) {
  if (!arguments.service.empty()) validated({*find_key("name"), "name", "--service"}, arguments.service);
  if (!arguments.file.empty()) return arguments.file;
  if (arguments.service.empty()) return "bench.yaml";
  if (access(kLoopFolder, W_OK) != 0) {
    throw InputError(kLoopFolder, "",
                     "cannot write there, expected the package installed and this command run with sudo");
  }
  return fs::path(kLoopFolder) / (arguments.service + ".yaml");
}

// Checks the text as `aortc check` would at the file's place, and blames a problem on the flag of its key.
Settings checked_settings(const fs::path& file, const std::string& text) {
  try {
    return load_draft(file, text, [](const Settings& settings) {
      compile(settings);
      const Wiring checked(settings);
      require_room_around_flat(settings);
    });
  } catch (const InputError& error) {
    throw InputError(flag_for_key(error.key()), "", error.what());
  }
}

void print_next_steps(const InitArguments& arguments, const fs::path& file) {
  const std::string shown = shell_word(file.string());
  fmt::print("Wrote {}. Next:\n  aortc check {}\n", printable(file.string()), shown);
  if (arguments.service.empty()) {
    fmt::print("  aortc run {0}    (leave it running, and start the drivers)\n  aortc calibrate all {0}\n",
               shown);
  } else {
    fmt::print(
        "  sudo systemctl enable --now aortc@{}    (then start the drivers)\n  sudo aortc calibrate all {}\n",
        arguments.service, shown);
  }
}

int run_init(InitArguments& arguments) {
  const fs::path file = file_to_write(arguments);
  const bool for_service = !arguments.service.empty();
  Answers& answers = arguments.answers;
  arguments.rule.check({{.path = file}});
  complete(answers);

  // The service cannot see a user's home, so it gets copies of the arrays.
  std::map<const FileAnswer*, fs::path> copies;
  std::vector<OutputFile> outputs{{.path = file}};
  InputFiles inputs;
  for (const FileAnswer& named : kFileAnswers) {
    std::string& answer = answers.*named.answer;
    if (answer.empty() || (named.answer == &Answers::flat && parse_number(answer))) continue;
    inputs.others.push_back(answer);
    const fs::path within = fs::absolute(answer).lexically_proximate(fs::absolute(file).parent_path());
    answer = *within.begin() == ".." ? fs::absolute(answer) : "." / within;
    if (for_service)
      outputs.push_back({copies[&named] = fs::path(file).replace_extension(named.suffix_of_copy)});
  }
  arguments.rule.check(outputs, inputs);
  const std::string name = loop_name(arguments, file);
  const Settings settings = checked_settings(file, config_text(answers, name, for_service));

  if (for_service) umask(S_IWGRP | S_IWOTH);  // the service reads the files as another user
  for (const auto& [named, copy] : copies) {
    write_fits(copy, settings.array(named->key), signature_cards(arguments.rule.command()));
    answers.*named->answer = copy.filename();
  }
  replace_text_file(file,
                    signed_table(arguments.rule.command(), config_text(answers, name, for_service) + "\n"));
  print_next_steps(arguments, file);
  return 0;
}

}  // namespace
}  // namespace aortc::init

namespace aortc {

void declare_init(Command& command) {
  auto arguments = std::make_shared<init::InitArguments>();
  command.option("FILE", arguments->file,
                 "The configuration to write; default: bench.yaml, or /etc/aortc/NAME.yaml with --service");
  command.option("--service NAME", arguments->service,
                 "Write it for the service aortc@NAME, with its sockets in /run/aortc/NAME");
  init::declare_answers(command, arguments->answers);
  arguments->rule.declare(command);
  command.action([arguments] { return init::run_init(*arguments); });
}

}  // namespace aortc
