// Lets a loop's name stand for /etc/aortc/NAME.yaml, the configuration of the service aortc@NAME.
#pragma once

#include <string>
#include <vector>

namespace aortc {

inline constexpr const char* kLoopFolder = "/etc/aortc";

// In alphabetical order.
std::vector<std::string> loop_names();

// Returns the loop's file if `word` is a loop's name, and otherwise `word`. A file of that name in the
// working folder comes before the loop, and so does a recording if the command takes one. It warns wherever
// the user may have meant the other, and throws InputError for a bare name that stands for nothing.
std::string config_named_by(const std::string& word, bool takes_recording);

}  // namespace aortc
