// The tables of the AO Telemetry format, version 2.0.0.
#pragma once

#include <string>
#include <vector>

namespace aortc::aot {

inline constexpr const char* kVersion = "2.0.0";

enum class Format { text, integer, number, list };

struct Column {
  std::string name;
  Format format = Format::text;  // references to images and rows are text too
  std::string unit;
};

struct Table {
  std::string name;
  bool mandatory = true;  // even without rows
  std::vector<Column> columns;
};

// In the format's order, less those for laser guide stars. A reader expects every column, used or not.
std::vector<Table> tables();

}  // namespace aortc::aot
