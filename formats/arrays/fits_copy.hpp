// FitsCopy, a plain copy in memory of a FITS file that CFITSIO cannot take as it is: one that lacks its last
// padding, or a gzipped one, all of which CFITSIO would inflate before it shows a header.
#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>

#include "base/descriptor.hpp"

namespace aortc {

inline constexpr size_t kFitsBlockBytes = 2880;

// Members throw InputError.
class FitsCopy {
 public:
  explicit FitsCopy(std::filesystem::path file);

  // Copies on until it holds at least this many bytes or the whole file, and pads it to whole blocks.
  void extend_to(size_t bytes);
  size_t copied_bytes() const { return copied_bytes_; }
  bool is_whole() const { return is_whole_; }
  std::filesystem::path path() const;

 private:
  std::filesystem::path file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> source_;
  Descriptor copy_;
  size_t copied_bytes_ = 0;
  bool is_whole_ = false;
};

}  // namespace aortc
