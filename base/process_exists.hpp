// Whether a process id that was found in a file or a stream still names a process.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace aortc {

// This needs no permission over that process, and is false for an id below 1.
inline bool process_exists(int32_t pid) noexcept { return pid > 0 && (getpgid(pid) >= 0 || errno != ESRCH); }

}  // namespace aortc
