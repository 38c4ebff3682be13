// The Link to a stream in ImageStreamIO's shared memory.
#pragma once

#include "transport/link/link.hpp"

namespace aortc {

// Opens nothing. The section's folder, if it has one, takes the place of $MILK_SHM_DIR.
LinkPtr read_shm_link(const LinkSection& section);

}  // namespace aortc
