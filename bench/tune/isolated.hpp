// Runs a function in a forked process with a deadline, so that a candidate which crashes or hangs cannot end
// the tuning.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace aortc::tune {

// Does `work` in a copy of this process, and returns its text. Throws std::runtime_error if it throws,
// crashes, or has not ended by the deadline; an InputError stays one. This process must have one thread, and
// must not have used CUDA, which does not survive a fork.
std::string run_isolated(const std::function<std::string()>& work, int64_t deadline_ns);

}  // namespace aortc::tune
