// What the steps of `aortc calibrate` have in common: see docs/calibration.md.
#pragma once

#include <string>

#include "config/fits.hpp"
#include "tools/client.hpp"

namespace aortc::calibration {

// CONFIG or the control endpoint, and how to reach the daemon.
struct LinkArguments {
  // With `optional`, CONFIG may be left out, and `client.config.file` is then empty.
  void declare(Command& command, bool optional = false);

  ClientArguments client;
  std::string telemetry;  // the endpoint, where the daemon's own name for it will not do
  double timeout_s = 10;  // for a reply, or for the next frame
};

struct OutputArguments {
  explicit OutputArguments(std::string default_file) : out(std::move(default_file)) {}
  // `applied` reads like "the sensor's dark".
  void declare(Command& command, const std::string& applied);
  // Throws InputError now, rather than after a long measurement, if the file cannot be written, or if it is
  // one of the link's files or of the other `inputs`.
  void check(const LinkArguments& link, std::vector<std::string> inputs = {}) const;

  std::string out;
  bool apply = false;
};

// The program, its version, the time and the step, and then the step's own cards.
FitsCards provenance(const std::string& step, FitsCards own = {});

// A bar on a terminal's standard error, and nothing elsewhere. It is wiped when it ends.
class Progress {
 public:
  Progress(std::string label, size_t total);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance(size_t more = 1);

 private:
  void draw() const;

  const std::string label_;
  const size_t total_;
  const bool shown_;
  size_t done_ = 0;
};

}  // namespace aortc::calibration
