#include "client/driver/shape_record.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <system_error>

#include "base/array.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/locked_file.hpp"
#include "base/position_files.hpp"
#include "base/state_folder.hpp"
#include "base/text.hpp"

namespace aortc::driver {
namespace {

// The name must be safe in a path, and in a shell.
std::string file_stem(std::string serial) {
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
  };
  std::ranges::replace_if(serial, std::not_fn(is_plain), '_');
  return "aortc-mirror-" + serial;
}

[[noreturn]] void cannot_keep(const std::filesystem::path& file, int error) {
  throw InputError(file.string(), {},
                   fmt::format("cannot keep the mirror's position: {}", std::strerror(error)));
}

Descriptor locked_record(const std::filesystem::path& file, const std::string& serial) {
  try {
    if (Descriptor record = lock_file(file)) return record;
  } catch (const std::system_error& error) {
    cannot_keep(file, error.code().value());
  }
  throw InputError({}, serial, "found another driver running, expected one for each mirror");
}

}  // namespace

ShapeRecord::ShapeRecord(const std::string& serial)
    : serial_(serial),
      record_file_("/dev/shm/" + file_stem(serial) + ".shape"),
      mark_file_(state_folder() / (file_stem(serial) + ".mark")),
      record_(locked_record(record_file_, serial)) {}

ShapeRecord::~ShapeRecord() {
  const bool ends_at_zero = !mapped_.empty() && all_zero(mapped_);
  if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size_bytes());
  if (ends_at_zero) unlink(mark_file_.c_str());
  if (ends_at_zero || lseek(record_.get(), 0, SEEK_END) == 0) unlink(record_file_.c_str());
}

std::vector<float> ShapeRecord::recorded_shape() const {
  std::vector<float> shape(kMaxActuators);
  const ssize_t bytes = pread(record_.get(), shape.data(), shape.size() * sizeof(float), 0);
  if (bytes < 0) cannot_keep(record_file_, errno);
  shape.resize(static_cast<size_t>(bytes) / sizeof(float));
  return shape;
}

// A mirror that was left elsewhere may hold that shape or may have lost it, and neither guess is safe.
std::vector<float> ShapeRecord::starting_shape(size_t actuators, const aortc_sdk& sdk) const {
  constexpr size_t kLongestMarkBytes = 1024;
  std::vector<float> last = recorded_shape();
  const bool marked = std::filesystem::exists(mark_file_);
  const std::string mark = marked ? read_text_file(mark_file_, kLongestMarkBytes) : "";
  const std::string_view answer = trimmed(mark, " \t\n");
  const bool left_at_zero = last.empty() ? !marked : all_zero(last);
  if (answer == "zero" || left_at_zero) return std::vector<float>(actuators);

  const auto in_range = [&](float value) { return value >= sdk.min && value <= sdk.max; };
  const bool can_resume = last.size() == actuators && std::ranges::all_of(last, in_range);
  if (answer == "last" && can_resume) return last;
  throw InputError(
      {}, serial_,
      fmt::format("its last driver did not bring the mirror to zero{}; say where it is by writing {} "
                  "to {}",
                  can_resume ? "" : ", and left no shape that fits",
                  can_resume ? "'zero' or 'last'" : "'zero'", mark_file_.string()));
}

// The answer is taken from the mark last, so that it still holds after a failure here.
void ShapeRecord::begin(std::span<const float> shape) {
  if (mapped_.empty()) {
    const auto bytes = static_cast<off_t>(shape.size_bytes());
    // A write, unlike a store to the mapping, can report that there is no room.
    if (pwrite(record_.get(), shape.data(), shape.size_bytes(), 0) != bytes ||
        ftruncate(record_.get(), bytes) != 0)
      cannot_keep(record_file_, errno);
    void* memory = mmap(nullptr, shape.size_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, record_.get(), 0);
    if (memory == MAP_FAILED) cannot_keep(record_file_, errno);
    mapped_ = {static_cast<float*>(memory), shape.size()};
  }
  // The old mark is replaced, since the operator who wrote it may be its owner.
  write_position_file(mark_file_, {}, Owner::anybody);
}

// Each value is stored whole, so a kill leaves it the old or the new one. Only a later process reads them, so
// their order does not matter.
void ShapeRecord::note_applied(std::span<const float> shape) noexcept {
  for (size_t at = 0; at < shape.size(); ++at)
    std::atomic_ref(mapped_[at]).store(shape[at], std::memory_order_relaxed);
}

}  // namespace aortc::driver
