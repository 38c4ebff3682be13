// A camera driver. Replace read_camera() with your SDK's calls, and match the constants to loop.yaml.
#include <stdbool.h>
#include <stdio.h>
#include <threads.h>
#include <time.h>
#include <zmq.h>

#include "message.h"

#define ENDPOINT "ipc://wfs.sock"
enum { WIDTH = 24, HEIGHT = 16 };

// REPLACE THIS. It waits for the next frame, and returns false if the camera has failed.
// Pass on the camera's own counter and time stamp, so that the daemon sees lost frames and their true age.
static bool read_camera(uint16_t pixels[HEIGHT][WIDTH], uint64_t* counter, int64_t* time_ns) {
  thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
  for (int y = 0; y < HEIGHT; ++y)
    for (int x = 0; x < WIDTH; ++x) pixels[y][x] = x % 8 == 5 && y % 8 == 3 ? 1000 : 10;  // still spots
  pixels[3][*counter % 2 == 0 ? 4 : 12] += 1;  // a trace of noise, or the daemon would find the camera frozen
  struct timespec now;
  if (timespec_get(&now, TIME_UTC) == 0) return false;
  *time_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
  *counter += 1;
  return true;
}

int main(void) {
  static struct {
    struct aortc_header header;
    uint16_t pixels[HEIGHT][WIDTH];
  } frame = {
      .header = {
          .magic = AORTC_MAGIC, .dtype = AORTC_UINT16, .width = WIDTH, .height = HEIGHT, .rows = HEIGHT}};
  const size_t size = sizeof frame.header + sizeof frame.pixels;  // without the struct's padding

  // A PUB socket never blocks, so the camera runs on while the daemon is away.
  void* socket = zmq_socket(zmq_ctx_new(), ZMQ_PUB);
  if (socket == NULL || zmq_bind(socket, ENDPOINT) != 0) {
    fprintf(stderr, "camera: %s: %s\n", ENDPOINT, zmq_strerror(zmq_errno()));
    return 1;
  }

  while (read_camera(frame.pixels, &frame.header.frame, &frame.header.time_ns))
    if (zmq_send(socket, &frame, size, 0) < 0)
      fprintf(stderr, "camera: a frame was not sent: %s\n", zmq_strerror(zmq_errno()));
  fprintf(stderr, "camera: the readout failed\n");
  return 1;
}
