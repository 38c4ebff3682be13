// A segment's state.fits: see "The state" in docs/recording.md. Failures throw InputError.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/message.hpp"

namespace aortc {

struct StatePart {
  std::string name;
  DataType dtype = DataType::float32;  // or float64, or uint32
  std::vector<std::byte> values;
};

void write_state(const std::filesystem::path& file, std::vector<StatePart> parts);
// Fills in the values of a part that has its name, type and size.
void read_state(const std::filesystem::path& file, StatePart& part);

}  // namespace aortc
