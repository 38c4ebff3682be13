// What main.c needs of a maker's SDK. A call that fails prints why, and returns false.
#ifndef SDK_H
#define SDK_H

#include <stdbool.h>
#include <stdint.h>

// The range of the values that the SDK takes.
extern const double sdk_min, sdk_max;

bool sdk_open(const char* serial, uint32_t* actuators);
// Returns true only once the mirror has been sent the shape.
bool sdk_write(const double* shape);
// It is called only with the mirror at zero.
bool sdk_close(void);

#endif
