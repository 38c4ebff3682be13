// Preloaded, it makes a disk that stalls for as long as the file $STALL_GATE exists: see stalling_disk.py.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// Counts what one thread does, and stalls it once the count is over the limit in this variable.
static void count_towards(const char* thread, const char* limit_name, atomic_long* count, long amount) {
  char caller[16] = "";
  prctl(PR_GET_NAME, caller);
  const char* limit = getenv(limit_name);
  const char* gate = getenv("STALL_GATE");
  const char* sign = getenv("STALL_SIGN");
  if (strcmp(caller, thread) != 0 || limit == NULL || gate == NULL || sign == NULL) return;
  if (atomic_fetch_add(count, amount) + amount <= strtol(limit, NULL, 10)) return;
  close(open(sign, O_WRONLY | O_CREAT, 0600));
  while (access(gate, F_OK) == 0) usleep(2000);
}

ssize_t pwrite(int fd, const void* buf, size_t n, off_t offset) {
  static atomic_long bytes;
  ssize_t (*next)(int, const void*, size_t, off_t) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "pwrite");
  count_towards("aortc-dump", "STALL_AFTER_BYTES", &bytes, (long)n);
  return next(fd, buf, n, offset);
}

int unlinkat(int fd, const char* name, int flag) {
  static atomic_long removals;
  int (*next)(int, const char*, int) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "unlinkat");
  count_towards("aortc-dump", "STALL_AFTER_REMOVALS", &removals, 1);
  return next(fd, name, flag);
}

int fsync(int fd) {
  static atomic_long syncs;
  int (*next)(int) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "fsync");
  count_towards("aortc-changes", "STALL_AFTER_SYNCS", &syncs, 1);
  return next(fd);
}
