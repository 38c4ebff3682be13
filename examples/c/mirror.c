// A mirror driver. Replace write_mirror() with your SDK's calls, and match the constants to loop.yaml.
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <zmq.h>

#include "message.h"

#define ENDPOINT "ipc://dm.sock"
enum { ACTUATORS = 2, PERIOD_MS = 10, SHAPE_EVERY_MS = 100 };
static const double STROKE = 1, STEP = 0.1;  // limits.max and limits.step

// REPLACE THIS. It moves the mirror, and returns false if the mirror has failed.
static bool write_mirror(const float shape[ACTUATORS]) {
  for (int i = 0; i < ACTUATORS; ++i) printf("%.9g%c", shape[i], i + 1 < ACTUATORS ? ' ' : '\n');
  return fflush(stdout) == 0;
}

// A command, or a report of the mirror's shape.
struct message {
  struct aortc_header header;
  float values[ACTUATORS];
};

// Returns NULL for a command that may be applied.
static const char* flaw_in(const struct message* command, size_t size) {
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

// The socket to the daemon, and the header that tells it of the last command applied.
struct link {
  void *socket, *monitor;
  bool connected;
  struct aortc_header applied;
};

static bool open_link(struct link* link) {
  void* context = zmq_ctx_new();
  *link = (struct link){.socket = zmq_socket(context, ZMQ_XSUB),
                        .monitor = zmq_socket(context, ZMQ_PAIR),
                        .applied = {.dtype = AORTC_FLOAT32, .width = ACTUATORS, .height = 1}};
  memcpy(link->applied.magic, AORTC_MAGIC, sizeof link->applied.magic);
  const int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
  return link->socket != NULL && link->monitor != NULL &&
         zmq_socket_monitor(link->socket, "inproc://monitor", events) == 0 &&
         zmq_connect(link->monitor, "inproc://monitor") == 0 && zmq_connect(link->socket, ENDPOINT) == 0 &&
         zmq_send(link->socket, "\1", 1, 0) == 1;  // subscribes to everything
}

static void follow_connection(struct link* link) {
  uint16_t event = 0;
  while (zmq_recv(link->monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
    link->connected = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    zmq_recv(link->monitor, &event, 0, 0);  // skips the event's address
  }
}

// Sends the shape too, unless it is NULL. libzmq would keep a report for the next daemon, so none is sent
// while there is no connection.
static void report(struct link* link, const float* shape) {
  if (!link->connected) return;
  static struct message message;
  message.header = link->applied;
  message.header.rows = shape != NULL;
  if (shape != NULL) memcpy(message.values, shape, sizeof message.values);
  zmq_send(link->socket, &message, sizeof message.header + message.header.rows * sizeof message.values,
           ZMQ_DONTWAIT);
}

static void report_applied(struct link* link, const struct aortc_header* command) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  link->applied.time_ns = (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
  link->applied.frame = command->frame;
  link->applied.sequence = command->sequence;
  link->applied.run = command->run;
  report(link, NULL);
}

// Replaces the target by the command that waits, and returns false if that may not be applied.
static bool receive(struct link* link, struct message* target) {
  static struct message received;
  const int size = zmq_recv(link->socket, &received, sizeof received, ZMQ_DONTWAIT);
  if (size < 0) return false;
  const char* flaw = flaw_in(&received, (size_t)size);
  if (flaw != NULL) {
    fprintf(stderr, "mirror: ignored a command: %s\n", flaw);
    return false;
  }
  const struct aortc_header *last = &target->header, *next = &received.header;
  if (last->width != 0 && (next->run != last->run || next->sequence != last->sequence + 1))
    fprintf(stderr, "mirror: a gap in the commands\n");
  *target = received;
  return true;
}

static int fail(const char* why) {
  fprintf(stderr, "mirror: %s\n", why);
  return 1;
}

int main(void) {
  // Where the mirror is. The daemon starts from this, so read it from the SDK if it may not start at 0.
  static float shape[ACTUATORS];
  static struct message target;
  bool arrived = true;
  struct link link;
  if (!open_link(&link)) return fail(zmq_strerror(zmq_errno()));

  for (;;) {
    zmq_pollitem_t items[] = {{.socket = link.socket, .events = ZMQ_POLLIN},
                              {.socket = link.monitor, .events = ZMQ_POLLIN}};
    // Short of the target, it takes a step each period even if the daemon is silent.
    if (zmq_poll(items, 2, arrived ? SHAPE_EVERY_MS : PERIOD_MS) < 0) {
      if (zmq_errno() == EINTR) continue;
      return fail(zmq_strerror(zmq_errno()));
    }
    const bool commanded = items[0].revents != 0, connection_changed = items[1].revents != 0;
    follow_connection(&link);
    if (commanded && !receive(&link, &target)) continue;
    if (!commanded && (arrived || connection_changed)) {
      report(&link, shape);
      continue;
    }
    // Limiting every move is the last line of defence, whatever the daemon takes the mirror's shape to be.
    arrived = step_towards(shape, target.values);
    if (!write_mirror(shape)) return fail("the write failed");
    if (commanded) report_applied(&link, &target.header);
  }
}
