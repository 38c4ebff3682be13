#pragma once

#include <string>
#include <vector>

namespace aortc::tune {

// The ids of the processes that have a loop thread, as far as /proc shows them to this user.
std::vector<std::string> running_loops();

}  // namespace aortc::tune
