// Stands in for the header of ALPAO's ASDK, with only what examples/mirrors uses.
#ifndef STAND_IN_ASDK_H
#define STAND_IN_ASDK_H

#include <stddef.h>
#include <stdint.h>

typedef double Scalar;
typedef uint32_t UInt;
typedef enum { FAILURE = -1, SUCCESS = 0 } COMPL_STAT;
typedef struct DM asdkDM;

asdkDM* asdkInit(const char* serial);
COMPL_STAT asdkGet(asdkDM* dm, const char* parameter, Scalar* value);
COMPL_STAT asdkSet(asdkDM* dm, const char* parameter, Scalar value);
COMPL_STAT asdkSend(asdkDM* dm, const Scalar* shape);
COMPL_STAT asdkReset(asdkDM* dm);
COMPL_STAT asdkRelease(asdkDM* dm);
COMPL_STAT asdkGetLastError(UInt* number, char* text, size_t text_bytes);

#endif
