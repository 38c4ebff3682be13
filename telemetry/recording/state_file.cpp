#include "telemetry/recording/state_file.hpp"

#include <spdlog/fmt/fmt.h>

#include "formats/fits_handle.hpp"

namespace aortc {
namespace {

int fits_type_of(const StatePart& part) {
  return part.dtype == DataType::float32 ? TFLOAT : part.dtype == DataType::float64 ? TDOUBLE : TUINT;
}

LONGLONG count_of(const StatePart& part) {
  return static_cast<LONGLONG>(part.values.size() / value_bytes(part.dtype));
}

}  // namespace

void write_state(const std::filesystem::path& file, std::vector<StatePart> parts) {
  int status = 0;
  fitsfile* raw = nullptr;
  fits_create_diskfile(&raw, literal_fits_name(file).c_str(), &status);
  FitsHandle handle(raw);
  check_fits(status, file.string(), "cannot write the file");
  fits_create_imgll(raw, BYTE_IMG, 0, nullptr, &status);
  for (StatePart& part : parts) {
    LONGLONG count = count_of(part);
    fits_create_imgll(raw, fits_image_type(part.dtype), 1, &count, &status);
    fits_write_key_str(raw, "EXTNAME", part.name.c_str(), nullptr, &status);
    fits_write_img(raw, fits_type_of(part), 1, count, part.values.data(), &status);
  }
  fits_close_file(handle.release(), &status);
  check_fits(status, file.string(), "cannot write the file");
}

void read_state(const std::filesystem::path& file, StatePart& part) {
  const FitsHandle handle = open_fits_to_read(file);
  fitsfile* raw = handle.get();
  int status = 0;
  fits_movnam_hdu(raw, IMAGE_HDU, part.name.data(), 0, &status);
  int axes = 0;
  LONGLONG count = 0;
  fits_get_img_paramll(raw, 1, nullptr, &axes, &count, &status);
  check_fits(status, file.string(), "found no image " + part.name);
  if (axes != 1 || count != count_of(part)) {
    throw InputError(
        file.string(), part.name,
        fmt::format("found {} axes and {} values, expected one axis of {}", axes, count, count_of(part)));
  }
  fits_read_img(raw, fits_type_of(part), 1, count, nullptr, part.values.data(), nullptr, &status);
  check_fits(status, file.string(), "is truncated or damaged");
}

}  // namespace aortc
