// The 16 bytes in which the host tells a GPU engine what it wants.
#pragma once

#include <cstdint>

namespace aortc {

// An order holds the whole state and not a change, so a kernel may miss any that the host does not wait on.
struct alignas(16) Order {
  uint32_t attempt;  // rises whenever work that was begun becomes void, and after each frame
  uint32_t bits;     // each engine has its own
  // With one sensor, this is its frame's address if the frame is read in place. With several, the resident
  // engine has their progress here.
  uint64_t detail;
};

}  // namespace aortc
