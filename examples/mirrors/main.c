// The part of a mirror's driver that is the same for every maker. See "Makers' mirrors" in docs/drivers.md.
#define _POSIX_C_SOURCE 200809L
#include <aortc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "sdk.h"

enum { SDK_FAILED = 1, REFUSED = 2 };

// The SDK stays open, and its exit handlers do not run: either could set the mirror to zero at once.
static _Noreturn void leave_mirror_as_it_is(aortc_sdk_mirror* mirror, int status) {
  if (status == REFUSED) fprintf(stderr, "%s\n", aortc_error());
  aortc_sdk_mirror_close(mirror);
  fflush(NULL);
  _Exit(status);
}

// The SDK's threads inherit the mask, so no signal can interrupt a write to the mirror.
static sigset_t block_stop_signals(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  signal(SIGPIPE, SIG_IGN);
  return signals;
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: %s CONFIG MIRROR SERIAL\n", argv[0]);
    return REFUSED;
  }
  const sigset_t stop_signals = block_stop_signals();
  const aortc_sdk sdk = {.serial = argv[3], .min = sdk_min, .max = sdk_max};
  aortc_sdk_mirror* mirror = aortc_sdk_mirror_open(argv[1], argv[2], NULL, &sdk);
  if (mirror == NULL) leave_mirror_as_it_is(mirror, REFUSED);
  uint32_t actuators = 0;
  if (!sdk_open(sdk.serial, &actuators)) leave_mirror_as_it_is(mirror, SDK_FAILED);
  if (aortc_sdk_mirror_connect(mirror, actuators) != AORTC_OK) leave_mirror_as_it_is(mirror, REFUSED);

  const double look_for_signals_s = 0.1;
  for (aortc_result result = AORTC_AGAIN; result != AORTC_DONE;) {
    if (sigtimedwait(&stop_signals, NULL, &(struct timespec){0}) > 0) aortc_sdk_mirror_stop(mirror);
    const double* shape = NULL;
    result = aortc_sdk_mirror_receive(mirror, &shape, look_for_signals_s);
    if (result == AORTC_ERROR) fprintf(stderr, "%s\n", aortc_error());
    if (result == AORTC_OK && !sdk_write(shape)) leave_mirror_as_it_is(mirror, SDK_FAILED);
  }
  const bool closed = sdk_close();
  aortc_sdk_mirror_close(mirror);
  return closed ? EXIT_SUCCESS : SDK_FAILED;
}
