// Stands in for ALPAO's libasdk.
#include <stdio.h>
#include <string.h>

#include "asdkWrapper.h"
#include "electronics.h"

struct DM {
  bool synchronous;
};

static asdkDM the_dm;
static int stacked_errors;

static COMPL_STAT status_of(bool done) {
  stacked_errors += !done;
  return done ? SUCCESS : FAILURE;
}

// A wrong serial number gives no handle. Any other failure shows only on the stack of errors.
asdkDM* asdkInit(const char* serial) {
  const bool is_open = electronics_open(serial);
  status_of(is_open && electronics_call("configure"));
  return is_open ? &the_dm : NULL;
}

COMPL_STAT asdkGet(asdkDM* dm, const char* parameter, Scalar* value) {
  *value = ACTUATORS;
  return status_of(dm == &the_dm && strcmp(parameter, "NbOfActuator") == 0);
}

COMPL_STAT asdkSet(asdkDM* dm, const char* parameter, Scalar value) {
  dm->synchronous = value == 0;
  return status_of(strcmp(parameter, "SyncMode") == 0);
}

// An asynchronous send returns before it can fail.
COMPL_STAT asdkSend(asdkDM* dm, const Scalar* shape) {
  return status_of(electronics_write(shape) || !dm->synchronous);
}

COMPL_STAT asdkReset(asdkDM* dm) { return status_of(dm == &the_dm && electronics_zero("reset")); }

COMPL_STAT asdkRelease(asdkDM* dm) { return status_of(dm == &the_dm && electronics_zero("close")); }

COMPL_STAT asdkGetLastError(UInt* number, char* text, size_t text_bytes) {
  if (stacked_errors == 0) return FAILURE;
  *number = (UInt)stacked_errors--;
  snprintf(text, text_bytes, "the stand-in failed");
  return SUCCESS;
}
