// Removes old dumps, so that a loop's dumps stay within its quota.
#pragma once

#include "daemon/recorder/dump.hpp"

namespace aortc {

// Removes this loop's oldest dumps until so many more bytes fit. Throws std::system_error.
void make_room_for_dump(const DumpPlace& place, uint64_t wanted_bytes);

// Finishes the removals that the end of a process interrupted. What it cannot remove is left for next time.
void remove_dump_remains(const DumpPlace& place);

}  // namespace aortc
