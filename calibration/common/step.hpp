// The output options and FITS header cards that the steps of `aortc calibrate` share: see
// docs/calibration.md.
#pragma once

#include <string>

#include "cli/client_flags.hpp"
#include "formats/fits.hpp"

namespace aortc::calibration {

struct OutputArguments {
  explicit OutputArguments(std::string default_file) : out(std::move(default_file)) {}
  // `applied` names what --apply sets, for the help text: for example "the sensor's dark".
  void declare(Command& command, const std::string& applied);
  // Throws InputError now, rather than after a long measurement, if the file cannot be written, or if it is
  // one of the link's files or of the other `inputs`.
  void check(const LiveLoopArguments& link, std::vector<std::string> inputs = {}) const;

  std::string out;
  bool apply = false;
};

// Returns header cards for the program, its version, the time and the step, followed by `own`.
FitsCards provenance(const std::string& step, FitsCards own = {});

}  // namespace aortc::calibration
