// The ArrayStore of a text file of numbers. It is parsed once for its shape, and again for its values.
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>

#include "base/array.hpp"
#include "base/text.hpp"
#include "formats/arrays/array_store.hpp"
#include "formats/arrays/file_format.hpp"
#include "formats/arrays/text_table.hpp"

namespace aortc {
namespace {

class TextStore final : public DecodingStore {
 public:
  TextStore(const std::filesystem::path& file, const WantedShape& wanted) : DecodingStore(file) {
    constexpr size_t kMostTextBytes = 128 << 20;
    constexpr size_t kTitleBytes = 1 << 20;
    constexpr size_t kMostBytesPerValue = 64;
    const size_t bytes = file_size(file);
    if (bytes > kTitleBytes && (bytes - kTitleBytes) / kMostBytesPerValue > wanted.most_values)
      refuse(fmt::format("found {} MB of text, expected {}", bytes >> 20, wanted.text));
    if (bytes > kMostTextBytes) {
      refuse(fmt::format("found {} MB of text, expected at most {} MB, or a binary format", bytes >> 20,
                         kMostTextBytes >> 20));
    }
    text_ = read_text_file(file, bytes);
    const auto table = parse_text_table(text_, file.string(), [](double /*number*/) {});
    if (!table) refuse_format(file, text_.empty() ? "" : " with no row of numbers");
    if (!wanted.fits(table->shape)) refuse_shape(*table, wanted);
    add({.shape = table->shape});
  }

 private:
  // Names the two ways in which a text file can have another shape than its writer meant.
  [[noreturn]] void refuse_shape(const TextTable& table, const WantedShape& wanted) const {
    const ArrayShape& shape = table.shape;
    const bool may_have_decimal_commas = shape.size() == 2 && shape[1] == 2 && wanted.fits({shape[0]});
    refuse(fmt::format(
        "found shape {}{}, {}{}", shape_text(shape),
        table.last_title_line > 0 ? fmt::format(" below the words on line {}", table.last_title_line) : "",
        wanted.expectation(shape), may_have_decimal_commas ? "; a single column needs decimal points" : ""));
  }

  std::vector<std::byte> decode(const StoredArray& array) override {
    std::vector<std::byte> values(value_count(array.shape) * sizeof(double));
    std::byte* next = values.data();
    parse_text_table(text_, file().string(), [&](double number) {
      std::memcpy(next, &number, sizeof number);
      next += sizeof number;
    });
    return values;
  }

  std::string text_;
};

}  // namespace

std::unique_ptr<ArrayStore> open_text_store(const std::filesystem::path& file, const WantedShape& wanted) {
  return std::make_unique<TextStore>(file, wanted);
}

}  // namespace aortc
