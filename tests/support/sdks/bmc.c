// Stands in for Boston Micromachines' libBMC.
#include <stddef.h>

#include "BMCApi.h"
#include "electronics.h"

static BMCRC code_of(bool done) { return done ? NO_ERR : ERR_UNKNOWN; }

static uint32_t channel_of(uint32_t actuator) { return (actuator + 2) % ACTUATORS; }

BMCRC BMCOpen(DM* dm, const char* serial) {
  dm->ActCount = ACTUATORS;
  return code_of(electronics_open(serial));
}

// The whole map is written, whatever the size of the mirror.
BMCRC BMCLoadMap(DM* dm, const char* path, uint32_t* map) {
  for (uint32_t at = 0; at < MAX_DM_SIZE; ++at) map[at] = at < dm->ActCount ? channel_of(at) : 0;
  return code_of(path == NULL && electronics_call("configure"));
}

// Without the right map, the values reach the wrong actuators.
BMCRC BMCSetArray(DM* dm, double* shape, uint32_t* map) {
  double channels[ACTUATORS] = {0}, actuators[ACTUATORS] = {0};
  for (uint32_t at = 0; at < dm->ActCount; ++at) channels[map != NULL ? map[at] : at] = shape[at];
  for (uint32_t at = 0; at < dm->ActCount; ++at) actuators[at] = channels[channel_of(at)];
  return code_of(electronics_write(actuators));
}

BMCRC BMCClearArray(DM* dm) { return code_of(dm->ActCount > 0 && electronics_zero("reset")); }

BMCRC BMCClose(DM* dm) { return code_of(dm->ActCount > 0 && electronics_zero("close")); }

const char* BMCErrorString(BMCRC code) { return code == NO_ERR ? "no error" : "the stand-in failed"; }
