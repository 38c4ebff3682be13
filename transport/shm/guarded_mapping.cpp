#include "transport/shm/guarded_mapping.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>

#include "transport/shm/layout.hpp"

namespace aortc::shm {
namespace {

// The table has room for two mappings for every sensor, mirror and offload.
std::array<GuardedMapping::Entry, 2 * std::size(kLists) * kMaxListEntries> guarded_entries;
struct sigaction earlier_bus_action;

bool replace_mapping_at(const void* address) {
  for (GuardedMapping::Entry& entry : guarded_entries) {
    std::byte* begin = entry.begin;
    const size_t bytes = entry.bytes;
    if (begin == nullptr || begin != entry.begin) continue;
    if (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin) >= bytes) continue;
    entry.truncated = true;  // first, so that no thread takes the zeros for the stream
    // The bare system call is safe in a handler, whatever has wrapped mmap.
    return syscall(SYS_mmap, begin, bytes, long{PROT_READ | PROT_WRITE},
                   long{MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE}, -1L, 0L) != -1;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* fault, void* /*context*/) {
  const int saved_errno = errno;
  if (fault->si_code != BUS_ADRERR || !replace_mapping_at(fault->si_addr)) {
    sigaction(signal, &earlier_bus_action, nullptr);
    raise(signal);
  }
  errno = saved_errno;
}

void catch_bus_errors() {
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, &earlier_bus_action);
}

}  // namespace

GuardedMapping::GuardedMapping(int descriptor, size_t bytes, Mode mode) : bytes_(bytes) {
  static std::once_flag once;
  std::call_once(once, catch_bus_errors);
  void* memory = mmap(nullptr, bytes, PROT_READ | (mode != Mode::read ? PROT_WRITE : 0),
                      mode == Mode::private_copy ? MAP_PRIVATE : MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) fail_to("map it");
  begin_ = static_cast<std::byte*>(memory);
  for (Entry& entry : guarded_entries) {
    if (entry.taken.exchange(true)) continue;
    entry_ = &entry;
    entry.truncated = false;
    entry.bytes = bytes;
    entry.begin = begin_;
    return;
  }
  munmap(memory, bytes);
  throw Unusable("cannot map it: too many streams are open");
}

GuardedMapping::~GuardedMapping() {
  entry_->begin = nullptr;
  munmap(begin_, bytes_);
  entry_->taken = false;
}

void GuardedMapping::prefault(size_t bytes, bool for_writing) const {
  if (madvise(begin_, bytes, for_writing ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0) return;
  if (errno != EINVAL) fail_to("get its pages");
  // Linux before 5.14 lacks that advice.
  const volatile std::byte* pages = begin_;
  for (size_t at = 0; at < bytes; at += getpagesize()) [[maybe_unused]] const std::byte touched = pages[at];
}

}  // namespace aortc::shm
