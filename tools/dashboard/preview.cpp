#include "tools/dashboard/preview.hpp"

#include <cmath>
#include <cstring>
#include <vector>

#include "formats/message.hpp"

namespace aortc::dashboard {

std::string preview_of(std::string_view message) {
  MessageHeader header;
  if (message.size() >= sizeof header) std::memcpy(&header, message.data(), sizeof header);
  const size_t count = size_t{header.width} * header.height, bytes = value_bytes(header.dtype);
  if (message.size() < sizeof header || bytes == 0 || (message.size() - sizeof header) / bytes != count)
    header = {};

  const size_t step = header.height <= 1
                          ? 1
                          : (std::max(header.width, header.height) + kMostPreviewSide - 1) / kMostPreviewSide;
  const size_t width = (header.width + step - 1) / step, height = (header.height + step - 1) / step;
  std::vector<float> values{static_cast<float>(width), static_cast<float>(height), static_cast<float>(step)};
  const size_t first = values.size();
  values.resize(first + width * height, NAN);
  with_value_type(header.dtype, [&](auto raw) {
    for (size_t y = 0; y < header.height; ++y) {
      for (size_t x = 0; x < header.width; ++x) {
        std::memcpy(&raw, &message[sizeof header + (y * header.width + x) * sizeof raw], sizeof raw);
        float& kept = values[first + y / step * width + x / step];
        kept = std::fmax(kept, static_cast<float>(raw));
      }
    }
  });
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

}  // namespace aortc::dashboard
