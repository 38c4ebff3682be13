#define _POSIX_C_SOURCE 200809L
#include "electronics.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double zeros[ACTUATORS];
static bool is_open;

static const char* path(const char* prefix, const char* name) {
  static char text[512];
  snprintf(text, sizeof text, "%s/%s%s", getenv("STAND_IN"), prefix, name);
  return text;
}

static bool exists(const char* prefix, const char* name) { return access(path(prefix, name), F_OK) == 0; }

static void log_call(const char* call, const double* shape) {
  FILE* calls = fopen(path("", "calls"), "a");
  fputs(call, calls);
  for (int at = 0; shape != NULL && at < ACTUATORS; ++at) fprintf(calls, " %.17g", shape[at]);
  fputs("\n", calls);
  fclose(calls);
}

static bool attempt(const char* call, const double* shape) {
  if (!is_open || exists("fail-", call)) return false;
  log_call(call, shape);
  return true;
}

bool electronics_open(const char* serial) {
  is_open = strcmp(serial, getenv("STAND_IN_SERIAL")) == 0;
  return is_open = attempt("open", NULL);
}

bool electronics_call(const char* call) { return attempt(call, NULL); }

bool electronics_write(const double* shape) {
  if (exists("", "hold")) log_call("held", NULL);
  while (exists("", "hold")) {
    if (poll(NULL, 0, 20) < 0) return false;
    log_call("held", NULL);
  }
  return attempt("write", shape);
}

bool electronics_zero(const char* call) {
  const bool done = attempt(call, zeros);
  if (done && strcmp(call, "close") == 0) is_open = false;
  return done;
}

__attribute__((destructor)) static void reset_at_exit(void) { electronics_zero("exit"); }
