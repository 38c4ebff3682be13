#include "formats/message.hpp"

#include <spdlog/fmt/fmt.h>

#include <utility>

namespace aortc {
namespace {

constexpr std::array<std::pair<DataType, std::string_view>, 7> kDataTypeNames{{
    {DataType::uint8, "uint8"},
    {DataType::uint16, "uint16"},
    {DataType::int16, "int16"},
    {DataType::uint32, "uint32"},
    {DataType::int32, "int32"},
    {DataType::float32, "float32"},
    {DataType::float64, "float64"},
}};

}  // namespace

std::string_view name_of(DataType dtype) {
  for (const auto& [code, name] : kDataTypeNames) {
    if (code == dtype) return name;
  }
  return "unknown";
}

std::string_view name_of(LoopState state) {
  switch (state) {
    case LoopState::open:
      return "open";
    case LoopState::closed:
      return "closed";
    case LoopState::fault:
      return "fault";
    case LoopState::hold:
      return "hold";
  }
  return "unknown";
}

std::optional<DataType> data_type_named(std::string_view name) {
  for (const auto& [code, known_name] : kDataTypeNames) {
    if (known_name == name) return code;
  }
  return std::nullopt;
}

std::string shape_text(uint32_t width, uint32_t height, DataType dtype) {
  if (value_bytes(dtype) == 0)
    return fmt::format("{} x {} of dtype {}", width, height, static_cast<int>(dtype));
  return fmt::format("{} x {} {}", width, height, name_of(dtype));
}

}  // namespace aortc
