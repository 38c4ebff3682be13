// The mirror behind the stand-ins for the makers' SDKs. It appends each call to the file `calls` in the
// folder $STAND_IN, with the shape if the call sets one. These files there change what it does:
//   fail-CALL       the call fails, and moves nothing
//   hold            a write sleeps until the file is gone, and fails if a signal ends the sleep
// Closing it sets the mirror to zero, and so does an ordinary end of the process.
#ifndef ELECTRONICS_H
#define ELECTRONICS_H

#include <stdbool.h>

enum { ACTUATORS = 5 };

bool electronics_open(const char* serial);
bool electronics_call(const char* call);
bool electronics_write(const double* shape);
bool electronics_zero(const char* call);

#endif
