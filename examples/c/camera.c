// A camera driver. Replace read_camera() with your SDK's calls.
#include <aortc.h>
#include <stdio.h>
#include <threads.h>
#include <time.h>

enum { WIDTH = 24, HEIGHT = 16 };

// REPLACE THIS. It waits for the next frame, and returns false if the camera has failed.
// Pass on the camera's own counter and time stamp, so that the daemon sees lost frames and their true age.
static bool read_camera(uint16_t pixels[HEIGHT][WIDTH], uint64_t* counter, struct timespec* exposed) {
  thrd_sleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
  for (int y = 0; y < HEIGHT; ++y)
    for (int x = 0; x < WIDTH; ++x) pixels[y][x] = x % 8 == 5 && y % 8 == 3 ? 1000 : 10;  // still spots
  pixels[3][++*counter % 2 == 1 ? 4 : 12] += 1;  // noise, or the daemon would find the camera frozen
  return timespec_get(exposed, TIME_UTC) != 0;
}

int main(void) {
  const aortc_options options = {.format = {AORTC_UINT16, WIDTH, HEIGHT}};
  aortc_camera* camera = aortc_camera_open("loop.yaml", "wfs", &options);
  uint64_t counter = 0;
  for (struct timespec exposed; camera != NULL;) {
    void* pixels = aortc_camera_buffer(camera);
    if (!read_camera(pixels, &counter, &exposed)) break;
    if (aortc_camera_send(camera, pixels, counter, exposed.tv_sec * 1000000000 + exposed.tv_nsec) ==
        AORTC_ERROR)
      fprintf(stderr, "camera: %s\n", aortc_error());
  }
  fprintf(stderr, "camera: %s\n", camera == NULL ? aortc_error() : "the readout failed");
  aortc_camera_close(camera);
  return 1;
}
