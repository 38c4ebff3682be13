// An RAII handle for CFITSIO files and its error checks, shared by the FITS readers and writers.
#pragma once

#include <fitsio.h>

#include <array>
#include <filesystem>
#include <memory>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/message.hpp"

namespace aortc {

struct CloseFits {
  void operator()(fitsfile* handle) const {
    int status = 0;
    fits_close_file(handle, &status);
  }
};
using FitsHandle = std::unique_ptr<fitsfile, CloseFits>;

// CFITSIO would start at its first use, behind a flag that no lock guards. Call this before any thread.
inline void start_fits() { fits_init_cfitsio(); }

// Even for a disk file, CFITSIO gives meaning to a leading space, '~' or '!'.
inline std::string literal_fits_name(const std::filesystem::path& file) { return ("." / file).string(); }

inline int fits_image_type(DataType dtype) {
  const int bits = static_cast<int>(8 * value_bytes(dtype));
  if (dtype == DataType::uint16) return USHORT_IMG;
  if (dtype == DataType::uint32) return ULONG_IMG;
  return dtype == DataType::float32 || dtype == DataType::float64 ? -bits : bits;
}

inline void check_fits(int status, const std::string& file, const std::string& problem) {
  if (status == 0) return;
  std::array<char, FLEN_STATUS> reason{};
  fits_get_errstatus(status, reason.data());
  fits_clear_errmsg();
  throw InputError(file, {}, problem + " (" + reason.data() + ")");
}

inline FitsHandle open_fits_to_read(const std::filesystem::path& file) {
  // CFITSIO would block on a pipe, and would try NAME.gz in place of a missing file.
  require_regular_file(file);
  int status = 0;
  fitsfile* raw = nullptr;
  fits_open_diskfile(&raw, literal_fits_name(file).c_str(), READONLY, &status);
  FitsHandle handle(raw);
  check_fits(status, file.string(), "not a FITS file");
  return handle;
}

}  // namespace aortc
