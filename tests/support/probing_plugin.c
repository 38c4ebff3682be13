// A plug-in for the tests. Its law reads every input and has state, as tests/support/plugins.py repeats. Its
// parameter `mischief` makes it misbehave.
#define _POSIX_C_SOURCE 200809L  // NOLINT(bugprone-reserved-identifier)
#include <aortc_plugin.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION AORTC_PLUGIN_VERSION
#endif

enum mischief { NONE, WILD, NAN_ALWAYS, SILENT, HANG, CRASH, OWN_SUM };

typedef struct constants {
  aortc_plugin_setup setup;
  float gain, mischief, spare_bytes;
} constants;

// Leaves a sign that this library's code has run, and rounds upward as a careless library might.
__attribute__((constructor)) static void on_load(void) {
  fesetround(FE_UPWARD);
  const char* name = getenv("PLUGIN_SIGN");
  FILE* sign = name == NULL ? NULL : fopen(name, "w");
  if (sign != NULL) fclose(sign);
}

static bool configure(const aortc_plugin_setup* setup, aortc_plugin_plan* plan) {
  constants* law = calloc(1, sizeof *law);
  if (law == NULL) return false;
  law->setup = *setup;
  for (size_t at = 0; at < setup->parameter_count; ++at) {
    const aortc_plugin_parameter* given = &setup->parameters[at];
    if (strcmp(given->name, "gain") == 0) law->gain = given->values[0];
    if (strcmp(given->name, "mischief") == 0) law->mischief = given->values[0];
    if (strcmp(given->name, "spare_bytes") == 0) law->spare_bytes = given->values[0];
    if (strcmp(given->name, "echo") != 0) continue;
    snprintf(plan->error, sizeof plan->error, "%zu axes from %zu, %zu values to %g, %zu actuators, %g Hz\n",
             given->axes, given->shape[0], given->count, given->values[given->count - 1], setup->actuators,
             setup->rate_hz);
    free(law);
    return false;
  }
  plan->constants = law;
  plan->state_bytes = setup->outputs * sizeof(float) + (size_t)law->spare_bytes;
  return true;
}

static float wild_value(uint64_t counter, size_t output) {
  static const float finite[] = {FLT_MAX, -FLT_MAX, 1e30F, -1e9F, 7, -7, 1e-42F, 0};
  static const float others[] = {NAN, INFINITY, -INFINITY};
  if (counter % 4 == 0 && output == counter / 4 % 3) return others[counter / 12 % 3];
  return finite[(counter / 16 + output) % 8];
}

// An integrator that looks at what was applied only when it restarts.
static void sum_by_itself(const constants* law, float* sums, const aortc_plugin_frame* frame,
                          float* outputs) {
  for (size_t at = 0; at < law->setup.outputs; ++at) {
    sums[at] = (frame->restarted ? frame->applied[at] : sums[at]) - law->gain * frame->products[at];
    outputs[at] = sums[at];
  }
}

static void step(const void* given, void* state, const aortc_plugin_frame* frame, float* outputs) {
  const constants* law = given;
  const enum mischief mischief = (enum mischief)law->mischief;
  while (mischief == HANG) pause();
  if (mischief == CRASH) raise(SIGSEGV);
  if (mischief == OWN_SUM) sum_by_itself(law, state, frame, outputs);
  if (mischief == SILENT || mischief == OWN_SUM) return;
  float* smoothed = state;
  const float rest = frame->slopes[law->setup.slopes - 1] + frame->correction[law->setup.actuators - 1] +
                     (float)(frame->counter % 3) + (frame->restarted ? 1.0F : 0.0F);
  for (size_t at = 0; at < law->setup.outputs; ++at) {
    smoothed[at] = mischief == NAN_ALWAYS ? NAN : 0.5F * smoothed[at] + frame->products[at];
    outputs[at] = 0.9F * frame->applied[at] - law->gain * smoothed[at] + 0.01F * rest;
    if (mischief == WILD) outputs[at] = wild_value(frame->counter, at);
  }
}

const aortc_plugin aortc_law = {.version = VERSION, .configure = configure, .release = free, .step = step};
