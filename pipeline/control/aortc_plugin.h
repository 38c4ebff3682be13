// The interface of a control law that aortc loads from a shared library, for C or C++. The library defines
// `aortc_law`, and links to nothing of aortc's. See docs/control-laws.md.
#ifndef AORTC_PLUGIN_H
#define AORTC_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define AORTC_PLUGIN_VERSION 1
#define AORTC_PLUGIN_MAX_STATE_BYTES 4194304

// One key of `controller.parameters`. Its values are finite, and lie in NumPy's order. A number has the shape
// (1,).
typedef struct aortc_plugin_parameter {
  const char* name;
  const float* values;
  size_t count;
  const size_t* shape;
  size_t axes;
} aortc_plugin_parameter;

// The parameters, and all that they point to, stay in place until release().
typedef struct aortc_plugin_setup {
  size_t slopes;     // of all sensors
  size_t outputs;    // the modes of the basis, or else the actuators
  size_t actuators;  // of all mirrors
  double rate_hz;    // 0 if the configuration has none
  const aortc_plugin_parameter* parameters;
  size_t parameter_count;
} aortc_plugin_setup;

// What configure() fills in. It starts as zeros.
typedef struct aortc_plugin_plan {
  void* constants;      // whatever step() needs of the setup
  size_t state_bytes;   // the size of the law's history
  bool ignores_slopes;  // if set, step() gets no slopes, and need not wait for a GPU to send them
  char error[256];      // why the setup is refused
} aortc_plugin_plan;

typedef struct aortc_plugin_frame {
  uint64_t counter;         // the camera's; it jumps over frames that were lost or not closed
  bool restarted;           // the state is all zeros, and the law must continue from `applied`
  const float* slopes;      // (slopes), or NULL with ignores_slopes
  const float* products;    // (outputs): matrix @ slopes, all finite
  const float* applied;     // (outputs): the last outputs, as far as they reached the mirrors
  const float* correction;  // (actuators): the same on the mirrors, without their offsets
} aortc_plugin_frame;

typedef struct aortc_plugin {
  uint32_t version;  // AORTC_PLUGIN_VERSION

  // Is called for each new setup, and may allocate and take long. It runs beside step(), which still has the
  // constants of the setup before. To refuse, it returns false, and release() is not called.
  bool (*configure)(const aortc_plugin_setup* setup, aortc_plugin_plan* plan);

  // Frees constants that step() no longer uses. It may be NULL.
  void (*release)(void* constants);

  // Is called on the loop thread for each closed frame, and must not allocate, lock or wait. `outputs` begins
  // as a copy of `applied`. All history belongs in `state`, which is aligned as by malloc(). Recordings keep
  // its bytes, so it must hold no pointers.
  void (*step)(const void* constants, void* state, const aortc_plugin_frame* frame, float* outputs);
} aortc_plugin;

__attribute__((visibility("default"))) extern const aortc_plugin aortc_law;

#ifdef __cplusplus
}
#endif

#endif
