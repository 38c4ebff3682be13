#include "tools/calibration/step.hpp"

#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <ctime>

#include "config/error.hpp"

namespace aortc::calibration {
namespace {

constexpr size_t kBarCells = 40;

}  // namespace

void LinkArguments::declare(Command& command, bool optional) {
  client.declare(command, optional);
  command.option("--telemetry", telemetry, "The telemetry endpoint; default: the one that the daemon names");
  command.option("--timeout", timeout_s, "Seconds to wait for a reply, or for the next frame");
}

void OutputArguments::declare(Command& command, const std::string& applied) {
  command.option("--out", out, "The file to write");
  command.flag("--apply", apply, "Also set " + applied + " in the running daemon");
}

void OutputArguments::check(const LinkArguments& link, std::vector<std::string> inputs) const {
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

Progress::Progress(std::string label, size_t total)
    : label_(std::move(label)), total_(std::max<size_t>(total, 1)), shown_(isatty(STDERR_FILENO) != 0) {
  draw();
}

Progress::~Progress() {
  if (shown_) std::fputs("\r\033[K", stderr);
}

void Progress::advance(size_t more) {
  const size_t percent = 100 * done_ / total_;
  done_ = std::min(done_ + more, total_);
  if (100 * done_ / total_ != percent) draw();
}

void Progress::draw() const {
  if (!shown_) return;
  const std::string filled(kBarCells * done_ / total_, '#');
  fmt::print(stderr, "\r{} [{:.<{}}] {:3}%", label_, filled, kBarCells, 100 * done_ / total_);
}

}  // namespace aortc::calibration
