// Stands in for the header of Boston Micromachines' SDK, with only what examples/mirrors uses.
#ifndef STAND_IN_BMC_H
#define STAND_IN_BMC_H

#include <stdint.h>

#define MAX_DM_SIZE 4096

typedef enum { NO_ERR = 0, ERR_UNKNOWN } BMCRC;
typedef struct DM {
  unsigned int ActCount;
} DM;

BMCRC BMCOpen(DM* dm, const char* serial);
BMCRC BMCLoadMap(DM* dm, const char* path, uint32_t* map);
BMCRC BMCSetArray(DM* dm, double* shape, uint32_t* map);
BMCRC BMCClearArray(DM* dm);
BMCRC BMCClose(DM* dm);
const char* BMCErrorString(BMCRC code);

#endif
