// Preloaded, it gives sockets Linux's usual net.core.rmem_max, which a network namespace cannot set.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)

#include <dlfcn.h>
#include <stddef.h>
#include <sys/socket.h>

int setsockopt(int fd, int level, int optname, const void* optval, socklen_t optlen) {
  static const int most_bytes = 212992;
  int (*next)(int, int, int, const void*, socklen_t) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "setsockopt");
  if (level == SOL_SOCKET && optname == SO_RCVBUF && *(const int*)optval > most_bytes) optval = &most_bytes;
  return next(fd, level, optname, optval, optlen);
}
