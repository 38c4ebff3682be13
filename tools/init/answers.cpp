#include "tools/init/answers.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/flat_room.hpp"
#include "config/keys.hpp"
#include "config/validate.hpp"
#include "formats/arrays/array_name.hpp"

namespace aortc::init {
namespace {

enum class Need { required, optional };
enum class Form { choice, number, text, file, number_or_file };
constexpr std::array kTypeNames{"KIND", "NUMBER", "NAME", "FILE", "FILE"};  // of each Form, for the help

struct Question {
  const char* flag;
  std::string Answers::*answer;
  const char* key;  // whose row in the schema checks the answer
  Form form;
  const char* text;
  Need need = Need::required;
  const char* fallback = "";
  const char* choices = "";
  // The question is put only where this earlier answer has this value.
  std::string Answers::*only_if = nullptr;
  const char* only_value = "";
  const char* only_text = "";
};

// The limits have no default, since only the mirror's data sheet can give them.
constexpr Question kQuestions[] = {
    {"--sensor", &Answers::sensor, "sensors.wfs.type", Form::choice, "The kind of wavefront sensor",
     Need::optional, "shack_hartmann", "shack_hartmann|pyramid"},
    {"--camera", &Answers::camera, "", Form::choice, "How the camera's frames arrive", Need::optional, "zmq",
     "zmq|shm|genicam"},
    {"--camera-stream", &Answers::camera_stream, "sensors.wfs.source.shm", Form::text,
     "The name of the camera's ImageStreamIO stream", Need::required, "", "", &Answers::camera, "shm",
     "with --camera shm"},
    {"--camera-address", &Answers::camera_address, "sensors.wfs.source.genicam", Form::text,
     "The camera's IPv4 address or id, as `aortc cameras` lists it", Need::required, "", "", &Answers::camera,
     "genicam", "with --camera genicam"},
    {"--width", &Answers::width, "sensors.wfs.frame.width", Form::number, "A frame's width in pixels"},
    {"--height", &Answers::height, "sensors.wfs.frame.height", Form::number, "A frame's height in pixels"},
    {"--dtype", &Answers::dtype, "sensors.wfs.frame.dtype", Form::text,
     "The type of a pixel, such as uint8, uint16 or float32", Need::optional, "uint16"},
    {"--rate", &Answers::rate, "rate_hz", Form::number, "The camera's frame rate in Hz"},
    {"--mirror", &Answers::mirror, "", Form::choice, "How commands reach the mirror's driver", Need::optional,
     "zmq", "zmq|shm"},
    {"--mirror-stream", &Answers::mirror_stream, "mirrors.dm.sink.shm", Form::text,
     "The name of the mirror's ImageStreamIO stream", Need::required, "", "", &Answers::mirror, "shm",
     "with --mirror shm"},
    {"--driver", &Answers::driver, "mirrors.dm.sink.driver", Form::text,
     "The name of the driver's program, unless it uses libaortc or aortc.Mirror", Need::optional, "", "",
     &Answers::mirror, "shm", "with --mirror shm"},
    {"--actuators", &Answers::actuators, "mirrors.dm.actuators", Form::number, "The number of actuators"},
    {"--min", &Answers::min, "mirrors.dm.limits.min", Form::number,
     "The lowest safe command, in the units that the driver takes"},
    {"--max", &Answers::max, "mirrors.dm.limits.max", Form::number, "The highest safe command"},
    {"--step", &Answers::step, "mirrors.dm.limits.step", Form::number,
     "The largest safe change from one command to the next"},
    {"--flat", &Answers::flat, "mirrors.dm.offset", Form::number_or_file,
     "The command that makes the mirror flat, as a number or a file", Need::optional, "0"},
    {"--map", &Answers::map, "mirrors.dm.map", Form::file,
     "A file with an image of where the actuators lie, if you have one", Need::optional},
    {"--neighbour", &Answers::neighbour, "mirrors.dm.limits.neighbour", Form::number,
     "The largest safe difference between adjacent actuators, if there is one; it needs a map",
     Need::optional},
};

bool applies(const Question& question, const Answers& answers) {
  return question.only_if == nullptr || answers.*question.only_if == question.only_value;
}

// Limits that are missing or in the wrong order are refused under their own flags.
bool limits_allow_flat(double flat, const Answers& answers) {
  const std::optional<double> min = parse_number(answers.min), max = parse_number(answers.max);
  return !min || !max || *min >= *max || has_room_around(flat, *min, *max);
}

// The default flat shape of 0 does not suit a mirror whose commands are all of one sign.
bool is_required(const Question& question, const Answers& answers) {
  return question.need == Need::required ||
         (question.answer == &Answers::flat && !limits_allow_flat(0, answers));
}

std::string with_choices(const Question& question) {
  if (question.form != Form::choice) return question.text;
  return fmt::format("{} ({})", question.text, fmt::join(split(question.choices, '|'), ", "));
}

void check_answer(const Question& question, const std::string& answer, const Answers& answers) {
  const auto refuse = [&](const std::string& expected) {
    throw InputError(question.flag, "", fmt::format("found {}, expected {}", excerpt(answer), expected));
  };
  if (printable(answer) != answer) refuse("text without control characters");
  if (question.form == Form::choice) {
    const auto choices = split(question.choices, '|');
    if (std::ranges::count(choices, answer) == 0) refuse(fmt::format("{}", fmt::join(choices, " or ")));
    return;
  }
  const std::optional<double> number = parse_number(answer);
  const Target target{*find_key(question.key), question.key, question.flag};
  if (question.form == Form::text) {
    validated(target, answer);
  } else if (question.form != Form::file && number) {
    validated(target, *number);
    if (question.answer == &Answers::flat && !limits_allow_flat(*number, answers))
      refuse("a command well between --min and --max, since the mirror must move both ways");
  } else if (question.form == Form::number) {
    refuse("a number");
  } else if (!std::filesystem::exists(ArrayName(answer).file)) {
    refuse(question.form == Form::file ? "a file that exists" : "a number, or a file that exists");
  }
}

std::string ask(const Question& question, const Answers& answers) {
  const bool is_optional = !is_required(question, answers);
  while (true) {
    const std::string_view fallback = *question.fallback != 0 ? question.fallback : "none";
    fmt::print("{}{}: ", with_choices(question), is_optional ? fmt::format(" [{}]", fallback) : "");
    std::fflush(stdout);
    std::string line;
    if (!std::getline(std::cin, line))
      throw InputError(question.flag, "", "found the end of the input, expected an answer");
    std::string answer(trimmed(line));
    if (is_optional && (answer.empty() || answer == fallback)) return question.fallback;
    if (question.form == Form::file || question.form == Form::number_or_file)
      answer = with_home_folder(answer);
    try {
      check_answer(question, answer, answers);
      return answer;
    } catch (const InputError& error) {
      fmt::print("{}\n", error.what());
    }
  }
}

void check_features(const Answers& answers) {
  for (const std::string& feature : answers.features) {
    const size_t equals = feature.find_first_not_of(kNameCharacters);
    if (equals == 0 || equals >= feature.size() - 1 || feature[equals] != '=' ||
        printable(feature) != feature)
      throw InputError("--feature", "", fmt::format("found {}, expected NAME=VALUE", excerpt(feature)));
  }
}

}  // namespace

void declare_answers(Command& command, Answers& answers) {
  for (const Question& question : kQuestions) {
    const std::string fallback =
        *question.fallback != 0 ? fmt::format("; default: {}", question.fallback) : "";
    command.option(fmt::format("{} {}", question.flag, kTypeNames.at(static_cast<size_t>(question.form))),
                   answers.*question.answer, with_choices(question) + fallback);
    if (question.form == Form::choice) command.offer(question.flag, split(question.choices, '|'));
    if (question.only_if == nullptr) continue;
    command.only_if(
        {question.flag}, [&] { return applies(question, answers); }, question.only_text);
  }
  command.option("--feature NAME=VALUE", answers.features, "A feature to set in a GenICam camera");
  command.only_if(
      {"--feature"}, [&] { return answers.camera == "genicam"; }, "with --camera genicam");
}

void complete(Answers& answers) {
  std::vector<const char*> missing;
  for (const Question& question : kQuestions) {
    if (const std::string& answer = answers.*question.answer; !answer.empty()) {
      check_answer(question, answer, answers);
    } else if (is_required(question, answers) && applies(question, answers)) {
      missing.push_back(question.flag);
    }
  }
  check_features(answers);
  if (!missing.empty() && isatty(STDIN_FILENO) == 0) {
    throw InputError("", "",
                     fmt::format("found no terminal to ask on, expected the flags {} (see --help)",
                                 fmt::join(missing, ", ")));
  }
  for (const Question& question : kQuestions) {
    std::string& answer = answers.*question.answer;
    if (!answer.empty() || !applies(question, answers)) continue;
    const bool lacks_map = question.answer == &Answers::neighbour && answers.map.empty();
    answer = missing.empty() || lacks_map ? question.fallback : ask(question, answers);
  }
}

std::string flag_for_key(const std::string& key) {
  if (is_below(key, "sensors.wfs.source.features")) return "--feature";
  const auto* question = std::ranges::find(kQuestions, key, &Question::key);
  return key.empty() || question == std::end(kQuestions) ? "" : question->flag;
}

}  // namespace aortc::init
