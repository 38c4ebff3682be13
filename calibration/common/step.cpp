#include "calibration/common/step.hpp"

#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>

#include <ctime>

#include "base/error.hpp"

namespace aortc::calibration {

void OutputArguments::declare(Command& command, const std::string& applied) {
  command.option("--out", out, "The file to write");
  command.flag("--apply", apply, "Also set " + applied + " in the running daemon");
}

void OutputArguments::check(const LiveLoopArguments& link, std::vector<std::string> inputs) const {
  inputs.insert(inputs.end(), {link.client.config.file, link.client.key_file, link.client.server_key});
  for (const std::string& input : inputs) {
    if (std::error_code absent; std::filesystem::equivalent(out, input, absent))
      throw InputError(out, "", "found an input where a result would go, expected another --out");
  }
  const FitsWriter trial(out, std::vector<size_t>{1});
}

FitsCards provenance(const std::string& step, FitsCards own) {
  own.insert(own.begin(), {{"CREATOR", "aortc " + program_version(), "the program"},
                           {"DATE", fmt::format("{:%FT%T}", fmt::gmtime(std::time(nullptr))), "UTC"},
                           {"STEP", step, "of aortc calibrate"}});
  return own;
}

}  // namespace aortc::calibration
