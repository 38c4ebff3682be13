// A leaky integrator as a plug-in, to start your own law from: see docs/control-laws.md. Its parameters are
// `gain` and, optionally, `leak`. Each is one number, or one for each output.
#include <aortc_plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct integrator {
  size_t outputs;
  float* gain;
  float* retention;  // 1 - leak
  float values[];    // holds both
} integrator;

static const aortc_plugin_parameter* find(const aortc_plugin_setup* setup, const char* name) {
  for (size_t at = 0; at < setup->parameter_count; ++at) {
    if (strcmp(setup->parameters[at].name, name) == 0) return &setup->parameters[at];
  }
  return NULL;
}

static float value_for(const aortc_plugin_parameter* parameter, size_t output) {
  return parameter == NULL ? 0 : parameter->values[parameter->count == 1 ? 0 : output];
}

static bool refuse(aortc_plugin_plan* plan, const char* name, const char* problem) {
  snprintf(plan->error, sizeof plan->error, "%s: %s", name, problem);
  return false;
}

static bool configure(const aortc_plugin_setup* setup, aortc_plugin_plan* plan) {
  const aortc_plugin_parameter* gain = find(setup, "gain");
  const aortc_plugin_parameter* leak = find(setup, "leak");
  for (size_t at = 0; at < setup->parameter_count; ++at) {
    const aortc_plugin_parameter* given = &setup->parameters[at];
    if (given != gain && given != leak) return refuse(plan, given->name, "unknown, expected gain or leak");
    if (given->count != 1 && given->count != setup->outputs)
      return refuse(plan, given->name, "expected one number, or one for each output");
  }
  if (gain == NULL) return refuse(plan, "gain", "missing");
  for (size_t at = 0; at < setup->outputs; ++at) {
    if (value_for(leak, at) < 0 || value_for(leak, at) > 1) return refuse(plan, "leak", "expected 0 to 1");
  }

  integrator* law = malloc(sizeof *law + 2 * setup->outputs * sizeof(float));
  if (law == NULL) return refuse(plan, "gain", "out of memory");
  law->outputs = setup->outputs;
  law->gain = law->values;
  law->retention = law->values + setup->outputs;
  for (size_t at = 0; at < setup->outputs; ++at) {
    law->gain[at] = value_for(gain, at);
    law->retention[at] = 1 - value_for(leak, at);
  }
  plan->constants = law;
  plan->ignores_slopes = true;
  return true;
}

// `outputs` begins as what really reached the mirror. Building on that, the law needs no state of its own,
// and cannot wind up against a limit.
static void step(const void* constants, void* state, const aortc_plugin_frame* frame, float* outputs) {
  (void)state;
  const integrator* law = constants;
  for (size_t at = 0; at < law->outputs; ++at)
    outputs[at] = law->retention[at] * outputs[at] - law->gain[at] * frame->products[at];
}

const aortc_plugin aortc_law = {
    .version = AORTC_PLUGIN_VERSION, .configure = configure, .release = free, .step = step};
