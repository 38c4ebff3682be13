#include "formats/arrays/fits_copy.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "formats/arrays/array_store.hpp"

namespace aortc {

// zlib passes a file through unchanged if it is not gzipped.
FitsCopy::FitsCopy(std::filesystem::path file)
    : file_(std::move(file)),
      source_(gzopen(file_.c_str(), "rbe"), gzclose),
      copy_(memfd_create("fits", MFD_CLOEXEC)) {
  if (!source_ || !copy_) throw InputError(file_.string(), {}, "cannot read the file into memory");
}

void FitsCopy::extend_to(size_t bytes) {
  std::vector<char> blocks(100 * kFitsBlockBytes);
  while (!is_whole_ && copied_bytes_ < bytes) {
    const int length = gzread(source_.get(), blocks.data(), static_cast<unsigned>(blocks.size()));
    if (length < 0) throw InputError(file_.string(), {}, "the gzipped file is damaged");
    is_whole_ = length < std::ssize(blocks);
    copied_bytes_ += static_cast<size_t>(length);
    require_memory(2 * copied_bytes_);
    const size_t padded =
        (static_cast<size_t>(length) + kFitsBlockBytes - 1) / kFitsBlockBytes * kFitsBlockBytes;
    std::fill(blocks.begin() + length, blocks.end(), 0);
    if (write(copy_.get(), blocks.data(), padded) != static_cast<ssize_t>(padded)) throw std::bad_alloc();
  }
}

std::filesystem::path FitsCopy::path() const { return "/proc/self/fd/" + std::to_string(copy_.get()); }

}  // namespace aortc
