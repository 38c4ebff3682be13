// libaortc: the camera's and the mirror's end of an aortc loop's links, for drivers in C or C++. See
// docs/drivers.md.
//
// All work is done on the caller's thread, within these calls, except that a host name is looked up on a
// thread of the library's own. One thread at a time may use a camera or a mirror.
#ifndef AORTC_H
#define AORTC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct aortc_camera aortc_camera;
typedef struct aortc_mirror aortc_mirror;
typedef struct aortc_sdk_mirror aortc_sdk_mirror;

typedef enum aortc_result {
  AORTC_ERROR = -1,  // aortc_error() says why; the camera or mirror can still be used
  AORTC_OK = 0,
  AORTC_AGAIN = 1,  // nothing was sent or received: there is no daemon, the time ran out, or a signal came
  AORTC_DONE = 2,   // only from aortc_sdk_mirror_receive(): the mirror is at zero
} aortc_result;

// A timeout that never ends. A timeout of 0 looks once.
#define AORTC_FOREVER (-1.0)

enum aortc_dtype {
  AORTC_UINT8 = 1,
  AORTC_UINT16 = 3,
  AORTC_INT16 = 4,
  AORTC_UINT32 = 5,
  AORTC_INT32 = 6,
  AORTC_FLOAT32 = 9,
  AORTC_FLOAT64 = 10,
};

// The type and size of a frame or a command. Its values lie row by row, and a vector has height 1.
typedef struct aortc_format {
  uint32_t dtype, width, height;
} aortc_format;

enum aortc_option_flags {
  AORTC_SPIN = 1,  // wait without sleeping, which takes a whole core
  // These are for a ZeroMQ endpoint. A configuration file has keys for them.
  AORTC_BIND = 2,     // a camera's default
  AORTC_CONNECT = 4,  // a mirror's default
  AORTC_PUSH_PULL = 8,
  AORTC_NO_HEADER = 16,
};

// Leave at 0 whatever you do not need.
typedef struct aortc_options {
  uint32_t flags;
  aortc_format format;   // required with an endpoint; with a file, it is checked against the file
  const char* endpoint;  // replaces the file's ZeroMQ address, for a driver on another machine

  // The rest is for a mirror, in the units sent.
  const void* position;  // the shape that it holds now, or NULL if that is not known
  size_t position_bytes;
  double min, max;  // required with an endpoint; with a file, they replace its limits
  double step;      // the same, for the largest move; INFINITY is no limit
  double rate_hz;   // of the steps towards a distant command; by default the file's, or 1000

  uint64_t reserved[8];
} aortc_options;

typedef struct aortc_command {
  const void* values;  // in the mirror's format; valid until the next aortc_mirror_receive()
  // These are the header's fields. A stream has only `time_ns`, and its counter as `sequence`.
  uint64_t frame;
  int64_t time_ns;
  uint64_t generation, sequence;
  uint32_t run;
  uint16_t state;  // 0 open, 1 closed, 2 fault, 3 hold
  bool own_clock;  // no frame is behind it
  bool limited;    // the values still fall short of the daemon's
  uint64_t reserved[2];
} aortc_command;

// What a maker's SDK takes.
typedef struct aortc_sdk {
  const char* serial;  // the mirror's serial number, which names its files
  double min, max;     // the range of a value, which must include 0
  uint64_t reserved[4];
} aortc_sdk;

// Why this thread's last call gave NULL or AORTC_ERROR, as one line.
const char* aortc_error(void);

// `where` is the loop's configuration file, or an endpoint: ipc://PATH, tcp://HOST:PORT or shm://NAME. `name`
// picks a sensor of the file, and may be NULL if it has only one. `options` may be NULL. Returns NULL on
// failure.
aortc_camera* aortc_camera_open(const char* where, const char* name, const aortc_options* options);
// Takes NULL too.
void aortc_camera_close(aortc_camera* camera);
aortc_format aortc_camera_format(const aortc_camera* camera);
// Waits until a daemon listens, and has been handed all that was sent. A stream needs no waiting.
aortc_result aortc_camera_wait(aortc_camera* camera, double timeout_s);
// Lends the memory of the next frame, until its last row is sent. In a stream, what is sent from here is not
// copied.
void* aortc_camera_buffer(aortc_camera* camera);
// Sends a frame, with the camera's counter and the end of the exposure (UTC since 1970, or 0).
aortc_result aortc_camera_send(aortc_camera* camera, const void* pixels, uint64_t frame, int64_t time_ns);
// Sends one slice during a readout, in row order. `pixels` points at the slice's own first row.
aortc_result aortc_camera_send_rows(aortc_camera* camera, const void* pixels, uint32_t first_row,
                                    uint32_t rows, uint64_t frame, int64_t time_ns);

// As for a camera, with the name of a mirror.
aortc_mirror* aortc_mirror_open(const char* where, const char* name, const aortc_options* options);
// Takes NULL too. It does not report the last command, so call it if the mirror has failed to take that.
void aortc_mirror_close(aortc_mirror* mirror);
aortc_format aortc_mirror_format(const aortc_mirror* mirror);
// Calls aortc_mirror_applied(), and waits for the next shape, which the caller must give to the mirror. That
// shape is finite, and within a step of the last. AORTC_ERROR means that a command or a stream was refused:
// call it again.
aortc_result aortc_mirror_receive(aortc_mirror* mirror, aortc_command* command, double timeout_s);
// Reports that the mirror has the last shape. Only a driver that does other work between commands needs it.
void aortc_mirror_applied(aortc_mirror* mirror);

// A mirror behind a maker's SDK, which cannot read the mirror's shape, and may set it to zero on opening or
// closing. It starts and ends at zero, and keeps its shape in a file meanwhile.
//
// Call this before opening the SDK. It takes what aortc_mirror_open() does, but no position. It also fails
// if the limits are beyond the SDK's range, the mirror has a driver, or the last one left it away from zero.
aortc_sdk_mirror* aortc_sdk_mirror_open(const char* where, const char* name, const aortc_options* options,
                                        const aortc_sdk* sdk);
// Call this once the SDK is open, with its count of actuators. The daemon sees no driver before then.
aortc_result aortc_sdk_mirror_connect(aortc_sdk_mirror* mirror, uint32_t actuators);
// As aortc_mirror_receive(). The first shape is the one that the mirror starts in. If the mirror fails to
// take a shape, call only aortc_sdk_mirror_close(), and leave the SDK open. Close the SDK after AORTC_DONE.
aortc_result aortc_sdk_mirror_receive(aortc_sdk_mirror* mirror, const double** shape, double timeout_s);
// Has the next aortc_sdk_mirror_receive() leave the daemon. The shapes then ramp to zero.
void aortc_sdk_mirror_stop(aortc_sdk_mirror* mirror);
// Takes NULL too. It does not report the last shape.
void aortc_sdk_mirror_close(aortc_sdk_mirror* mirror);

#ifdef __cplusplus
}
#endif

#endif
