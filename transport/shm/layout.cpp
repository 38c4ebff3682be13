#include "transport/shm/layout.hpp"

#include <spdlog/fmt/fmt.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/error.hpp"

namespace aortc::shm {
namespace {

constexpr size_t kDaoHeaderBytes = 4496;
constexpr size_t kKeywordBytes = 128;
constexpr size_t kHistoryRecordBytes = 48;
// Also keeps every product and sum of a header's sizes from overflowing.
constexpr size_t kMaxDataBytes = size_t{4} << 30;

constexpr uint64_t kCircularInTimeMask = 0xf000f;

std::string foreign_type_name(uint8_t code) {
  constexpr std::pair<uint8_t, const char*> kNames[] = {
      {2, "int8"}, {7, "uint64"}, {8, "int64"}, {11, "complex64"}, {12, "complex128"}, {13, "float16"}};
  for (const auto& [known, name] : kNames) {
    if (known == code) return name;
  }
  return fmt::format("code {}", code);
}

void check_kind(const Header& header) {
  const std::string_view version(header.version.data(),
                                 strnlen(header.version.data(), header.version.size()));
  if (version != kVersion)
    throw Unusable(
        fmt::format("found version {}, expected ImageStreamIO's {}, which its dev branch has written since "
                    "2023-08-20 and none of its tagged releases does",
                    excerpt(version), kVersion));
  if (header.location != kHostMemory) {
    throw Unusable(
        fmt::format("found a stream on GPU {}, expected one in host memory", int{header.location}));
  }
  if (value_bytes(DataType{header.dtype}) == 0) {
    throw Unusable(
        fmt::format("found type {}, expected uint8, uint16, int16, uint32, int32, float32 or float64",
                    foreign_type_name(header.dtype)));
  }
  if (header.axes < 1 || header.axes > header.size.size())
    throw Unusable(fmt::format("found {} axes, expected 1 to 3", header.axes));
}

Layout sizes_of(const Header& header) {
  Layout layout{.dtype = DataType{header.dtype},
                .width = header.size[0],
                .height = header.axes > 1 ? header.size[1] : 1,
                .slices = header.axes > 2 ? header.size[2] : 1,
                .semaphores = header.semaphores,
                .history_depth = header.history_depth};
  const std::string shape = shape_text(layout.width, layout.height, layout.dtype);
  const size_t frame_values = size_t{layout.width} * layout.height;
  if (frame_values == 0 || frame_values > kMaxFrameBytes / value_bytes(layout.dtype)) {
    throw Unusable(
        fmt::format("found frames of {}, expected from one value to {} MiB", shape, kMaxFrameBytes >> 20));
  }
  layout.frame_bytes = frame_values * value_bytes(layout.dtype);
  if (layout.slices == 0 || layout.slices > kMaxDataBytes / layout.frame_bytes / (layout.history_depth + 1)) {
    throw Unusable(fmt::format("found {} slices of {} and a history of {}, expected from one slice to {} GiB",
                               layout.slices, shape, layout.history_depth, kMaxDataBytes >> 30));
  }
  return layout;
}

}  // namespace

void fail_to(std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  throw Unusable(fmt::format("cannot {}: {}", action, reason));
}

Layout layout_of(const Header& header) {
  check_kind(header);
  Layout layout = sizes_of(header);
  const size_t data_bytes = layout.frame_bytes * layout.slices;
  layout.has_slice_records = header.axes == 3 && (header.purpose & kCircularInTimeMask) == kCircularInTime;

  size_t end = sizeof(Header);
  const auto append = [&end](size_t bytes) { return std::exchange(end, end + (bytes + 7) / 8 * 8); };
  append(data_bytes);
  append(header.keywords * kKeywordBytes);
  layout.semaphores_at = append((layout.semaphores + 1) * sizeof(Semaphore));
  layout.readers_at = append(layout.semaphores * sizeof(int32_t));
  layout.writers_at = append(layout.semaphores * sizeof(int32_t));
  append(layout.semaphores * sizeof(uint32_t));  // each semaphore's control word
  append(layout.semaphores * sizeof(uint32_t));  // and its status
  layout.traces_at = append(header.traces * sizeof(Trace));
  layout.slice_records_at =
      append(layout.has_slice_records ? layout.slices * (2 * sizeof(Stamp) + sizeof(uint64_t)) : 0);
  append(layout.history_depth * kHistoryRecordBytes);
  layout.history_at = append(layout.history_depth * data_bytes);
  layout.file_bytes = end;
  return layout;
}

// Builds of the library differ under one version string, and only the file's size tells them apart.
void check_file_size(const Layout& layout, size_t file_bytes) {
  if (file_bytes == layout.file_bytes) return;
  if (file_bytes == layout.file_bytes + kDaoHeaderBytes - sizeof(Header)) {
    throw Unusable(fmt::format("found the {}-byte header of a DAO_COMPAT build, expected one of {} bytes",
                               kDaoHeaderBytes, sizeof(Header)));
  }
  throw Unusable(fmt::format("found {} of {} bytes, expected the {} that its header describes",
                             file_bytes < layout.file_bytes ? "a truncated file" : "an unknown layout",
                             file_bytes, layout.file_bytes));
}

// A vector says nothing of where its values lie, so it may fill an image row by row.
void check_fits_commands(const Layout& layout, const MessageHeader& shape) {
  if (layout.slices > 1)
    throw Unusable(fmt::format("found a circular buffer of {} slices, expected one image", layout.slices));
  const bool is_vector = shape.height == 1;
  const bool sized = is_vector ? size_t{layout.width} * layout.height == shape.width
                               : layout.width == shape.width && layout.height == shape.height;
  if (sized && layout.dtype == shape.dtype) return;
  throw Unusable(fmt::format("found {}, expected {}", shape_text(layout.width, layout.height, layout.dtype),
                             is_vector ? fmt::format("{} {} values", shape.width, name_of(shape.dtype))
                                       : shape_text(shape.width, shape.height, shape.dtype)));
}

}  // namespace aortc::shm
