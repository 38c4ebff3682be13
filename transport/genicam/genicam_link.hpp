// The Link to a GenICam camera: see docs/connecting.md.
#pragma once

#include "transport/link/link.hpp"

namespace aortc {

// The section must be a sensor's source. Throws InputError.
LinkPtr read_genicam_link(const LinkSection& section);

}  // namespace aortc
