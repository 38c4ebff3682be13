// An ALPAO mirror, through ALPAO's ASDK. THIS HAS NOT RUN ON HARDWARE, only against a stand-in for the SDK.
#include <stdio.h>
// ALPAO's header uses size_t without declaring it, so it comes second.
#include <asdkWrapper.h>

#include "sdk.h"

const double sdk_min = -1, sdk_max = 1;

static asdkDM* dm;

// Takes the newest error off the SDK's stack, and returns whether there was one.
static bool print_error(const char* call) {
  UInt number = 0;
  char text[256] = "";
  if (asdkGetLastError(&number, text, sizeof text - 1) != SUCCESS) return false;
  fprintf(stderr, "%s: %s\n", call, text);
  return true;
}

static bool check(const char* call, COMPL_STAT status) {
  if (status != SUCCESS && !print_error(call)) fprintf(stderr, "%s failed\n", call);
  return status == SUCCESS;
}

bool sdk_open(const char* serial, uint32_t* actuators) {
  dm = asdkInit(serial);
  // Without the mirror's configuration file it still gives a handle, and only the stack tells of the failure.
  if (!check("asdkInit", dm != NULL ? SUCCESS : FAILURE) || print_error("asdkInit")) return false;
  Scalar count = 0;
  if (!check("asdkGet", asdkGet(dm, "NbOfActuator", &count))) return false;
  *actuators = (uint32_t)count;
  // Mode 0 is the synchronous one. In the other, asdkSend() returns before the shape has been sent.
  return check("asdkSet", asdkSet(dm, "SyncMode", 0));
}

bool sdk_write(const double* shape) { return check("asdkSend", asdkSend(dm, shape)); }

bool sdk_close(void) {
  const bool reset = check("asdkReset", asdkReset(dm));
  return check("asdkRelease", asdkRelease(dm)) && reset;
}
