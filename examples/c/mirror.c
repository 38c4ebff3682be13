// A mirror driver. Replace write_mirror() with your SDK's calls, and match the constants to loop.yaml.
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "message.h"

#define ENDPOINT "ipc://dm.sock"
enum { ACTUATORS = 2, PERIOD_MS = 10 };
static const double STROKE = 1, STEP = 0.1;  // limits.max and limits.step

// REPLACE THIS. It moves the mirror, and returns false if the mirror has failed.
static bool write_mirror(const float shape[ACTUATORS]) {
  for (int i = 0; i < ACTUATORS; ++i) printf("%.9g%c", shape[i], i + 1 < ACTUATORS ? ' ' : '\n');
  return fflush(stdout) == 0;
}

struct command {
  struct aortc_header header;
  float values[ACTUATORS];
};

// Returns NULL for a command that may be applied.
static const char* flaw_in(const struct command* command, size_t size) {
  const struct aortc_header* header = &command->header;
  if (size != sizeof *header + sizeof command->values) return "wrong size";
  if (memcmp(header->magic, AORTC_MAGIC, sizeof header->magic) != 0) return "wrong magic";
  if (header->dtype != AORTC_FLOAT32) return "wrong type";
  if (header->width != ACTUATORS || header->height != 1) return "wrong shape";
  for (int i = 0; i < ACTUATORS; ++i) {
    if (!isfinite(command->values[i])) return "not finite";
    if (fabsf(command->values[i]) > STROKE) return "beyond the stroke";
  }
  return NULL;
}

// Moves at most STEP, and returns whether that reached the target. It follows the straight line, which
// keeps to every limit that both of its ends do, that between neighbours included.
static bool step_towards(float shape[ACTUATORS], const float target[ACTUATORS]) {
  double furthest = 0;
  for (int i = 0; i < ACTUATORS; ++i) furthest = fmax(furthest, fabs((double)target[i] - shape[i]));
  for (int i = 0; i < ACTUATORS; ++i) {
    const double from = shape[i];
    float to = furthest <= STEP ? target[i] : (float)(from + (target[i] - from) / furthest * STEP);
    if (fabs(to - from) > STEP) to = nextafterf(to, shape[i]);  // rounding went past the limit
    shape[i] = to;
  }
  return furthest <= STEP;
}

static int fail(const char* why) {
  fprintf(stderr, "mirror: %s\n", why);
  return 1;
}

int main(void) {
  static float shape[ACTUATORS];  // where the mirror is; read it from the SDK if it may not start at 0
  static struct command received, target;
  bool arrived = true;

  void* socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);
  if (socket == NULL || zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0) != 0 ||
      zmq_connect(socket, ENDPOINT) != 0)
    return fail(zmq_strerror(zmq_errno()));

  for (;;) {
    // Short of the target, it takes a step each period even if the daemon is silent.
    zmq_pollitem_t item = {.socket = socket, .events = ZMQ_POLLIN};
    const int ready = zmq_poll(&item, 1, arrived ? -1 : PERIOD_MS);
    const int size = ready > 0 ? zmq_recv(socket, &received, sizeof received, 0) : 0;
    if (ready < 0 || size < 0) {
      if (zmq_errno() == EINTR) continue;
      return fail(zmq_strerror(zmq_errno()));
    }
    if (ready > 0) {
      const char* flaw = flaw_in(&received, (size_t)size);
      if (flaw != NULL) {
        fprintf(stderr, "mirror: ignored a command: %s\n", flaw);
        continue;
      }
      const struct aortc_header *last = &target.header, *next = &received.header;
      if (last->width != 0 && (next->run != last->run || next->sequence != last->sequence + 1))
        fprintf(stderr, "mirror: a gap in the commands\n");
      target = received;
    }
    // The daemon's step limit holds only between consecutive commands. Limiting every move covers the first
    // command, a gap, a restart, and the catching up after each.
    arrived = step_towards(shape, target.values);
    if (!write_mirror(shape)) return fail("the write failed");
  }
}
