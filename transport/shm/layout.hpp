// The bytes of a stream's file, in format 2.00 on 64-bit Linux.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "config/schema.hpp"
#include "formats/message.hpp"

namespace aortc::shm {

inline constexpr std::string_view kFileSuffix = ".im.shm";
inline constexpr std::string_view kVersion = "2.00";
inline constexpr int8_t kHostMemory = -1;
inline constexpr int32_t kNobody = -1;                // in place of a process id
inline constexpr uint64_t kCircularInTime = 0x20001;  // the `purpose` of a ring of frames

// Why a file cannot be used: "found ..., expected ...", or "cannot ...".
class Unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws Unusable: "cannot ACTION: " and errno's text.
[[noreturn]] void fail_to(std::string_view action);

struct Stamp {
  int64_t seconds, nanoseconds;
};

// The comments give the format's own names.
struct Header {
  std::array<char, 32> version;
  std::array<char, kMaxStreamNameLength + 1> name;
  uint8_t axes;
  std::array<uint32_t, 3> size;  // the fast axis first
  uint64_t values;
  uint8_t dtype;
  uint64_t purpose;  // imagetype
  Stamp created, accessed;
  Stamp acquired, written;  // atime, writetime
  int32_t creator_pid, owner_pid;
  uint8_t shared;
  uint64_t inode;
  int8_t location;
  uint8_t status;
  uint64_t permissions;
  uint8_t logged;
  uint16_t semaphores, traces;
  uint64_t frames;      // cnt0
  uint64_t last_slice;  // cnt1
  uint64_t events;      // cnt2
  uint8_t writing;      // write
  uint16_t keywords;
  uint32_t history_depth, history_index;  // CBsize, CBindex
  uint64_t history_cycles;                // CBcycle
  uint64_t data_bytes;
  std::array<char, 64> gpu_handle;
};
static_assert(sizeof(Header) == 384 && offsetof(Header, acquired) == 184 && offsetof(Header, frames) == 264);

// One of the glibc semaphores in a stream.
struct Semaphore {
  uint64_t word;  // posts in the low half, sleepers in the high half
  uint32_t sharing;
  std::array<uint32_t, 4> unused;
  int32_t reads_first_pid;  // ours, in glibc's padding: see DriverClaim
};
static_assert(sizeof(Semaphore) == 32);

// The record that an upstream process keeps of what triggered it. We only initialise these.
struct Trace {
  std::array<uint64_t, 6> trigger;
  int32_t semaphore, status;
  uint64_t frame;
};
static_assert(sizeof(Trace) == 64);

// Sizes, and offsets from the start of the file. The data follow the header.
struct Layout {
  DataType dtype;
  uint32_t width, height, slices;
  size_t frame_bytes;
  size_t semaphores;  // not counting the logger's, which follows them
  size_t history_depth;
  bool has_slice_records;  // for each slice an atime; then for each a writetime; then for each a cnt0
  size_t semaphores_at, readers_at, writers_at, traces_at, slice_records_at, history_at, file_bytes;
};

// Throws Unusable for a header that is not of this format, or whose stream cannot be used.
Layout layout_of(const Header& header);
// Throws Unusable unless a file of this size has that layout.
void check_file_size(const Layout& layout, size_t file_bytes);
// Throws Unusable unless the stream can hold a sink's commands, which have this shape.
void check_fits_commands(const Layout& layout, const MessageHeader& shape);

}  // namespace aortc::shm
