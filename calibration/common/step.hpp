// The output options and FITS header cards that the steps of `aortc calibrate` share: see
// docs/calibration.md.
#pragma once

#include <string>

#include "calibration/common/restart_check.hpp"
#include "cli/client_flags.hpp"
#include "cli/old_copy.hpp"
#include "cli/output_rule.hpp"
#include "formats/fits.hpp"

namespace aortc::calibration {

// A file that a step writes.
struct StepFile {
  std::filesystem::path path;
  std::string key;  // that --apply sets from it, if any
  // What it goes with. It replaces a configured file only if each of these keys names that path, or no file
  // where the path is empty.
  std::vector<StepFile> companions{};
};

// The key of a sensor, such as ".dark". An empty name stands for the only sensor.
std::string sensor_key(const std::string& sensor, const std::string& key);

class OutputArguments {
 public:
  explicit OutputArguments(std::string default_file) : out(std::move(default_file)) {}
  // A copy's old files would never be settled.
  OutputArguments(const OutputArguments&) = delete;
  // `applied` names what --apply sets, for the help text: for example "the sensor's dark". A step with
  // nothing to apply leaves it empty.
  void declare(Command& command, const std::string& applied = {});

  // Throws InputError now, rather than after a long measurement, unless the files may be written. With
  // --apply, a file may be the one that the configuration names for its key, and the old one is kept.
  void check_files(const LiveLoopArguments& link, const std::vector<StepFile>& files,
                   std::vector<std::string> inputs) const;
  // The same, for a step that writes only --out.
  void check(const LiveLoopArguments& link, std::vector<std::string> inputs = {},
             const std::string& key = {}) const;

  std::string out;
  bool apply = false;

 private:
  void settle(bool succeeded) const;

  OutputRule rule_;
  mutable std::vector<OldCopy> old_copies_;
  mutable RestartCheck restart_;
};

// Returns header cards for the program, its version, the time and the step, followed by `own`.
FitsCards provenance(const std::string& step, FitsCards own = {});

}  // namespace aortc::calibration
