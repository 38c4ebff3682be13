#include "config/message.hpp"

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

}  // namespace aortc
