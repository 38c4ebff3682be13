// Loaded into the daemon by LD_PRELOAD. Counts the loop thread's allocations, apart from and within libzmq,
// in the two 64-bit words of the file that AORTC_ALLOCATIONS names.
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

// glibc's own names for its allocator
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* memory, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
}

namespace {

uint64_t* counts = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local bool counting = false;

[[gnu::constructor]] void map_counts() {
  std::array<void*, 1> frames{};
  backtrace(frames.data(), frames.size());  // its first call allocates
  const char* file = std::getenv("AORTC_ALLOCATIONS");
  if (file == nullptr) std::abort();
  counts = static_cast<uint64_t*>(
      mmap(nullptr, 2 * sizeof *counts, PROT_WRITE, MAP_SHARED, open(file, O_RDWR), 0));
}

bool called_by_libzmq() {
  std::array<void*, 32> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  for (int at = 0; at < depth; ++at) {
    Dl_info place{};
    if (dladdr(frames[at], &place) != 0 &&
        std::string_view(place.dli_fname).find("libzmq") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

void count_allocation() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  if (counts == nullptr || counting || std::string_view(name.data()) != "aortc-loop") return;
  counting = true;
  ++counts[called_by_libzmq() ? 1 : 0];
  counting = false;
}

}  // namespace

extern "C" {

void* malloc(size_t bytes) noexcept {
  count_allocation();
  return __libc_malloc(bytes);
}

void* calloc(size_t count, size_t bytes) noexcept {
  count_allocation();
  return __libc_calloc(count, bytes);
}

void* realloc(void* memory, size_t bytes) noexcept {
  count_allocation();
  return __libc_realloc(memory, bytes);
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  count_allocation();
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  *memory = aligned_alloc(alignment, bytes);
  return *memory != nullptr ? 0 : 1;
}
}
