#include "daemon/loop/journal.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <system_error>

#include "config/array.hpp"
#include "config/error.hpp"
#include "daemon/locked_file.hpp"

namespace aortc {

// Two copies of the command follow. They are written in turn, so that a kill cannot tear the one in force.
struct Journal::Head {
  uint32_t in_force;  // 0 for neither, 1 or 2
  Ending ending;
};

Journal::Journal(std::filesystem::path file, size_t actuators)
    : file_(std::move(file)), actuators_(actuators), bytes_(sizeof(Head) + 2 * actuators * sizeof(float)) {
  const auto damaged = [&] {
    return InputError(file_.string(), "",
                      "found a damaged record of the last command; remove it once the mirror is parked");
  };
  try {
    descriptor_ = lock_file(file_);
    if (!descriptor_)
      throw InputError(file_.string(), "", "found a running daemon that drives the same mirror");
    if (const auto size = std::filesystem::file_size(file_); size != 0 && size != bytes_) throw damaged();
    // Claiming the space now means that a full disk cannot fault the loop later.
    if (const int error = posix_fallocate(descriptor_.get(), 0, static_cast<off_t>(bytes_))) {
      throw std::system_error(error, std::generic_category(), file_.string());
    }
    void* memory =
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor_.get(), 0);
    if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), file_.string());
    head_ = static_cast<Head*>(memory);
  } catch (const std::system_error& error) {
    throw InputError("", "state_dir", std::string("cannot keep the last command: ") + error.what());
  }
  if (head_->in_force > 2 || head_->ending > Ending::clean) {
    munmap(head_, bytes_);
    throw damaged();
  }
}

Journal::~Journal() {
  std::error_code ignored;
  if (head_->in_force == 0) std::filesystem::remove(file_, ignored);
  munmap(head_, bytes_);
}

std::optional<Journal::Remains> Journal::read() const {
  if (head_->in_force == 0) return std::nullopt;
  const float* command = copy(head_->in_force);
  return Remains{{command, command + actuators_}, head_->ending};
}

void Journal::record(std::span<const float> command) noexcept {
  const uint32_t next = head_->in_force == 1 ? 2 : 1;
  copy_values(command, copy(next));
  std::atomic_ref(head_->in_force).store(next, std::memory_order_release);  // only after the copy is whole
}

void Journal::record_ending(Ending ending) noexcept { head_->ending = ending; }

float* Journal::copy(uint32_t number) const noexcept {
  return reinterpret_cast<float*>(head_ + 1) + (number - 1) * actuators_;
}

}  // namespace aortc
