// Appends rows to a new FITS file, which stays readable even if the writer is killed.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "formats/message.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc {

// CFITSIO makes only the header, because a file that it writes is valid only once closed. Failures throw
// std::system_error.
class GrowingFits {
 public:
  // An image whose rows have this shape, in NumPy's order.
  GrowingFits(const std::filesystem::path& file, DataType dtype, const std::vector<size_t>& row_shape);
  // A table of steps.
  explicit GrowingFits(const std::filesystem::path& file);
  ~GrowingFits();
  GrowingFits(const GrowingFits&) = delete;
  GrowingFits& operator=(const GrowingFits&) = delete;

  size_t row_bytes() const { return row_bytes_; }
  // Appends a row, or the next part of one.
  void append(std::span<const std::byte> values);
  void append(const Step& step);
  // Call this only between rows.
  void flush();

 private:
  void create(const std::vector<char>& header, std::string_view count_key);
  void write_behind();
  void write_at(size_t offset, std::span<const std::byte> bytes);
  [[noreturn]] void fail() const;

  const std::filesystem::path file_;
  DataType dtype_ = DataType::uint8;
  size_t row_bytes_ = 0;
  int descriptor_ = -1;
  size_t count_offset_ = 0, data_offset_ = 0, data_bytes_ = 0;
  size_t advised_bytes_ = 0;
  std::vector<std::byte> pending_;
};

}  // namespace aortc
