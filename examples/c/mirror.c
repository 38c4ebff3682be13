// A mirror driver. Replace write_mirror() with your SDK's calls.
#include <aortc.h>
#include <stdio.h>

enum { ACTUATORS = 2 };

// REPLACE THIS. It moves the mirror, and returns false if the mirror has failed.
static bool write_mirror(const float shape[ACTUATORS]) {
  for (int i = 0; i < ACTUATORS; ++i) printf("%.9g%c", shape[i], i + 1 < ACTUATORS ? ' ' : '\n');
  return fflush(stdout) == 0;
}

int main(void) {
  // The daemon starts from this shape. Read it from the SDK, or leave `position` out if it cannot be known.
  const float position[ACTUATORS] = {0};
  const aortc_options options = {
      .format = {AORTC_FLOAT32, ACTUATORS, 1}, .position = position, .position_bytes = sizeof position};
  aortc_mirror* mirror = aortc_mirror_open("loop.yaml", "dm", &options);
  for (aortc_command command; mirror != NULL;) {
    const aortc_result result = aortc_mirror_receive(mirror, &command, AORTC_FOREVER);
    if (result == AORTC_ERROR) fprintf(stderr, "mirror: %s\n", aortc_error());
    if (result == AORTC_OK && !write_mirror(command.values)) break;
  }
  fprintf(stderr, "mirror: %s\n", mirror == NULL ? aortc_error() : "the write failed");
  aortc_mirror_close(mirror);
  return 1;
}
