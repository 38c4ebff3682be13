// What `aortc init` needs to know, from flags or from questions on a terminal.
#pragma once

#include <string>
#include <vector>

#include "cli/command_line.hpp"

namespace aortc::init {

// Each is the text that was given, and is empty if there was none.
struct Answers {
  std::string sensor, camera, camera_stream, camera_address, width, height, dtype, rate;
  std::string mirror, mirror_stream, driver, actuators, min, max, step, flat, map, neighbour;
  std::vector<std::string> features;  // each is NAME=VALUE
};

void declare_answers(Command& command, Answers& answers);

// Checks the answers and fills in the defaults. If a needed answer is missing, it asks on a terminal for all
// that were not given, and otherwise throws InputError, which names the flags.
void complete(Answers& answers);

// The flag that gives this key of the configuration, or else nothing.
std::string flag_for_key(const std::string& key);

}  // namespace aortc::init
