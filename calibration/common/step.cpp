#include "calibration/common/step.hpp"

#include <spdlog/fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <ctime>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/signature.hpp"

namespace aortc::calibration {
namespace {

constexpr std::string_view kOnlySensor = "*";

bool is_same_key(const std::string& wanted, const std::string& key) {
  return std::ranges::equal(
      split(wanted, '.'), split(key, '.'),
      [](std::string_view one, std::string_view other) { return one == kOnlySensor || one == other; });
}

bool is_configured_as(const StepFile& file, const std::vector<NamedFile>& configured) {
  const auto named =
      std::ranges::find_if(configured, [&](const NamedFile& one) { return is_same_key(file.key, one.key); });
  return named == configured.end() ? file.path.empty() : leads_to(named->name, file.path);
}

}  // namespace

std::string sensor_key(const std::string& sensor, const std::string& key) {
  return fmt::format("sensors.{}{}", sensor.empty() ? kOnlySensor : sensor, key);
}

void OutputArguments::declare(Command& command, const std::string& applied) {
  command.option("--out", out, "The file to write");
  rule_.declare(command);
  if (!applied.empty()) command.flag("--apply", apply, "Also set " + applied + " in the running daemon");
  command.after([this](bool succeeded) { settle(succeeded); });
}

// A result may fit the running loop and not its YAML file, as when that has a gain for each of the old modes.
void OutputArguments::settle(bool succeeded) const {
  const auto problem = succeeded ? restart_.problem() : std::nullopt;
  if (problem) {
    spdlog::warn("the result is applied, but {} ({}); to keep it, run `aortc ctl CONFIG save DIR`",
                 rule_.force() ? "the configuration no longer starts" : "would not fit the configuration",
                 printable(*problem));
  }
  for (const OldCopy& copy : old_copies_) {
    if (problem && !rule_.force() && copy.was_replaced()) {
      copy.restore("unsaved");
    } else {
      copy.settle(succeeded);
    }
  }
}

void OutputArguments::check_files(const LiveLoopArguments& link, const std::vector<StepFile>& files,
                                  std::vector<std::string> inputs) const {
  std::vector<OutputFile> outputs;
  for (const StepFile& file : files) {
    OutputFile& output = outputs.emplace_back(OutputFile{.path = file.path});
    if (!apply) continue;
    output.is_applied_to = [&file](const std::string& key, const std::vector<NamedFile>& configured) {
      return is_same_key(file.key, key) &&
             std::ranges::all_of(file.companions, [&](const StepFile& companion) {
               return is_configured_as(companion, configured);
             });
    };
  }
  rule_.check(outputs, {link.client, std::move(inputs)});
  std::vector<std::filesystem::path> replaced;
  for (const StepFile& file : files) {
    const bool is_kept = std::ranges::count(old_copies_, file.path, &OldCopy::file) > 0;
    if (apply && !file.key.empty() && !is_kept && exists(file.path)) replaced.push_back(file.path);
  }
  restart_.watch(link.client, replaced);
  for (const std::filesystem::path& file : replaced) old_copies_.emplace_back(file);
}

void OutputArguments::check(const LiveLoopArguments& link, std::vector<std::string> inputs,
                            const std::string& key) const {
  check_files(link, {{out, key}}, std::move(inputs));
}

FitsCards provenance(const std::string& step, FitsCards own) {
  FitsCards cards = signature_cards("calibrate " + step);
  cards.push_back({"DATE", fmt::format("{:%FT%T}", fmt::gmtime(std::time(nullptr))), "UTC"});
  std::ranges::move(own, std::back_inserter(cards));
  return cards;
}

}  // namespace aortc::calibration
