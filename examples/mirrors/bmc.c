// A Boston Micromachines mirror, through its DM SDK. THIS HAS NOT RUN ON HARDWARE, only against a stand-in
// for the SDK.
#include <BMCApi.h>
#include <stdio.h>

#include "sdk.h"

// A value is a fraction of the greatest voltage.
const double sdk_min = 0, sdk_max = 1;

static DM dm;
static uint32_t channel_map[MAX_DM_SIZE];

static bool check(const char* call, BMCRC code) {
  if (code != NO_ERR) fprintf(stderr, "%s: %s\n", call, BMCErrorString(code));
  return code == NO_ERR;
}

bool sdk_open(const char* serial, uint32_t* actuators) {
  if (!check("BMCOpen", BMCOpen(&dm, serial))) return false;
  *actuators = dm.ActCount;
  // Without a path it loads the mirror's default map.
  return check("BMCLoadMap", BMCLoadMap(&dm, NULL, channel_map));
}

// The cast suits a header that declares the array without const.
bool sdk_write(const double* shape) {
  return check("BMCSetArray", BMCSetArray(&dm, (double*)shape, channel_map));
}

bool sdk_close(void) {
  const bool cleared = check("BMCClearArray", BMCClearArray(&dm));
  return check("BMCClose", BMCClose(&dm)) && cleared;
}
