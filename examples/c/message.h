// The header before every frame, command and report: see docs/messages.md.
#ifndef AORTC_MESSAGE_H
#define AORTC_MESSAGE_H

#include <assert.h>
#include <stdint.h>

#define AORTC_MAGIC "AOR1"

enum aortc_dtype {
  AORTC_UINT8 = 1,
  AORTC_UINT16 = 3,
  AORTC_INT16 = 4,
  AORTC_UINT32 = 5,
  AORTC_INT32 = 6,
  AORTC_FLOAT32 = 9,
  AORTC_FLOAT64 = 10,
};

struct aortc_header {
  char magic[4];
  uint16_t dtype;
  uint16_t state;  // 0 open, 1 closed, 2 fault, 3 hold
  uint32_t width, height;
  uint32_t first_row, rows;
  uint64_t frame;   // the camera's counter
  int64_t time_ns;  // the end of the exposure, UTC since 1970, or 0
  uint64_t generation;
  uint64_t sequence;  // rises by 1 with every command
  uint32_t run;       // new at each start of the daemon
  uint32_t flags;     // bit 0: no frame is behind this command
};

static_assert(sizeof(struct aortc_header) == 64, "the header must have no padding");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "messages are little-endian");

#endif
