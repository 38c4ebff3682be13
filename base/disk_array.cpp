#include "base/disk_array.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/mman.h>

#include <system_error>

#include "base/error.hpp"

namespace aortc {

DiskArrayWriter::DiskArrayWriter(const std::filesystem::path& folder, std::vector<size_t> shape)
    : folder_(folder), shape_(std::move(shape)) {
  std::string name = folder / "matrix-XXXXXX";
  file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file_) fail(errno);
  unlink(name.c_str());
}

void DiskArrayWriter::append(std::span<const float> values) {
  for (auto bytes = std::as_bytes(values); !bytes.empty();) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail(errno);
    bytes = bytes.subspan(static_cast<size_t>(written));
    bytes_ += static_cast<size_t>(written);
  }
}

Array DiskArrayWriter::finish(std::string source) {
  void* mapping = mmap(nullptr, bytes_, PROT_READ, MAP_SHARED, file_.get(), 0);
  if (mapping == MAP_FAILED) fail(errno);
  return {.shape = shape_,
          .values = {static_cast<const float*>(mapping), bytes_ / sizeof(float)},
          .owner = std::shared_ptr<void>(mapping, [bytes = bytes_](void* start) { munmap(start, bytes); }),
          .source = std::move(source),
          .disk_folder = folder_};
}

void DiskArrayWriter::fail(int error) const {
  throw InputError(folder_.string(), "",
                   fmt::format("cannot keep a matrix of shape {} there for the ranks: {}", shape_text(shape_),
                               std::generic_category().message(error)));
}

void PageRelease::note_read(size_t values) noexcept {
  constexpr size_t kMostUnreleased = 8 * kPieceValues;
  if (unreleased_ += values; unreleased_ >= kMostUnreleased) release();
}

void PageRelease::release() noexcept {
  unreleased_ = 0;
  if (array_.disk_folder.empty()) return;
  void* start = const_cast<float*>(array_.values.data());
  munlock(start, array_.values.size_bytes());  // Under realtime.lock_memory the pages would stay.
  madvise(start, array_.values.size_bytes(), MADV_DONTNEED);
}

void for_each_piece(const Array& array,
                    const std::function<void(size_t first, std::span<const float>)>& take) {
  PageRelease pages(array);
  for (size_t first = 0; first < array.values.size(); first += kPieceValues) {
    take(first, array.values.subspan(first, std::min(kPieceValues, array.values.size() - first)));
    pages.note_read(kPieceValues);
  }
}

}  // namespace aortc
