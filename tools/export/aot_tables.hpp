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

// Returns the tables in the format's order, without those for laser guide stars. Each has all its columns,
// since readers expect even the unused ones.
std::vector<Table> tables();

}  // namespace aortc::aot
