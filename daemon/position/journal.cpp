#include "daemon/position/journal.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <system_error>

#include "base/array.hpp"
#include "base/error.hpp"
#include "base/locked_file.hpp"

namespace aortc {
namespace {

PositionRecord blank_record(const WireFormat& wire) {
  PositionRecord record;
  record.set_format(wire);
  return record;
}

}  // namespace

Journal::Journal(const std::filesystem::path& file, const PositionRecord& start) {
  const std::vector<std::byte> bytes = start.bytes();
  bytes_ = bytes.size();
  const auto fail = [&](int error) {
    throw std::system_error(error, std::generic_category(), file.string());
  };
  try {
    descriptor_ = lock_file(file);
    if (!descriptor_)
      throw InputError(file.string(), "", "found a running daemon that drives the same mirror");
    if (ftruncate(descriptor_.get(), 0) != 0) fail(errno);
    // Claiming the space now means that a full disk cannot fault the loop later.
    if (const int error = posix_fallocate(descriptor_.get(), 0, static_cast<off_t>(bytes_))) fail(error);
    void* memory =
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor_.get(), 0);
    if (memory == MAP_FAILED) fail(errno);
    head_ = static_cast<PositionHead*>(memory);
  } catch (const std::system_error& error) {
    throw InputError("", "state_dir", std::string("cannot keep the last command: ") + error.what());
  }
  // The head goes last, so that a kill leaves a file that is plainly damaged.
  copy_values(std::span(bytes).subspan(sizeof *head_), reinterpret_cast<std::byte*>(head_ + 1));
  std::atomic_signal_fence(std::memory_order_release);
  copy_values(std::span(bytes).first(sizeof *head_), reinterpret_cast<std::byte*>(head_));
}

Journal::Journal(const std::filesystem::path& file, const WireFormat& wire)
    : Journal(file, blank_record(wire)) {}

Journal::~Journal() { munmap(head_, bytes_); }

PositionRecord Journal::read() const {
  return PositionRecord::parse({reinterpret_cast<const char*>(head_), bytes_})
      .value_or(PositionRecord{{.ending = Ending::unclean, .knowledge = Knowledge::unknown}});
}

// Knowledge::unknown is written before the command and any other value after it, so that a kill in between
// never leaves a record that claims too much.
void Journal::record(std::span<const std::byte> command, Knowledge knowledge) noexcept {
  if (knowledge == Knowledge::unknown) record(knowledge);
  const uint32_t next = head_->in_force == 1 ? 2 : 1;
  copy_values(command, reinterpret_cast<std::byte*>(head_ + 1) + (next - 1) * command.size());
  std::atomic_ref(head_->in_force).store(next, std::memory_order_release);  // only after the copy is whole
  record(knowledge);
}

void Journal::record(Knowledge knowledge) noexcept {
  std::atomic_ref(head_->knowledge).store(knowledge, std::memory_order_release);
}

}  // namespace aortc
