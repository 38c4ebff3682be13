// Reads the array files that `aortc ctl` sends. Where a file is large or holds several arrays, the running
// daemon's settings say what shape is wanted.
#pragma once

#include "client/live_loop.hpp"

namespace aortc {

// The arrays of the files that `set`'s arguments name, by key. It is empty if they need no such help.
Values read_assigned_files(std::vector<std::string> assignments, const LiveLoopArguments& link);

// The file of --from.
Array read_stated_shape(const std::string& name, const LiveLoopArguments& link);

}  // namespace aortc
