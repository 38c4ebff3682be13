// How a kernel writes a value into a PolledReply in host memory.
#pragma once

#include "gpu/plan/words.hpp"

namespace aortc {

// One NaN has the bits of kAwaited, so it is sent as another NaN.
__device__ inline void send(uint32_t* host, float value) {
  __stwt(host, min(__float_as_uint(value), kAwaited - 1));
}

}  // namespace aortc
