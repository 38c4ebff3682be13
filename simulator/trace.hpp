// Writes the table of `aortc sim --trace`: a row for each quarter second of simulated time, as it passes.
#pragma once

#include <filesystem>
#include <fstream>

#include "simulator/observation.hpp"

namespace aortc::sim {

class Trace {
 public:
  // Replaces the file, which `command` signs at the end. The constructor and add() throw if a write fails.
  Trace(std::filesystem::path file, std::string command, int64_t period_ns);
  ~Trace();

  // Call it once for each frame, when its command has come.
  void add(const Exposure& exposure, const DaemonLink& link);

 private:
  void write(const std::string& line);

  const std::filesystem::path file_;
  const std::string command_;
  const int64_t period_ns_;
  std::ofstream out_;
  std::string written_;  // for the signature's checksum
  int64_t time_ns_ = 0;
  Tally row_;
};

}  // namespace aortc::sim
