// The ArrayStore of a greyscale PNG image, read with libpng. Values are as stored, with no gamma or scaling.
#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>

#include "formats/arrays/array_store.hpp"
#include "formats/arrays/stored_type.hpp"

namespace aortc {
namespace {

struct PngDecoder {
  PngDecoder() = default;
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png, &info, nullptr); }

  static void on_error(png_structp failed, png_const_charp message) {
    auto& reason = static_cast<PngDecoder*>(png_get_error_ptr(failed))->reason;
    std::snprintf(reason.data(), reason.size(), "%s", message);
    png_longjmp(failed, 1);
  }

  std::array<char, 200> reason{};
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
};

class PngStore final : public DecodingStore {
 public:
  explicit PngStore(const std::filesystem::path& file)
      : DecodingStore(file), stream_(std::fopen(file.c_str(), "rbe"), std::fclose) {
    if (!stream_ || info_ == nullptr) refuse("cannot read the file");
    attempt([&] {
      png_init_io(png_, stream_.get());
      png_read_info(png_, info_);
    });
    type_ = {.bytes = png_get_bit_depth(png_, info_) == 16 ? 2U : 1U, .is_big_endian = true};
    const bool is_grey = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_GRAY;
    add({.shape = {png_get_image_height(png_, info_), png_get_image_width(png_, info_)},
         .dtype = type_.dtype(),
         .obstacle = is_grey ? "" : "found a PNG image with colour or transparency, expected greyscale"});
  }

 private:
  // libpng reports an error by longjmp, so `calls` must own nothing that has a destructor.
  void attempt(const auto& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0)
      refuse(std::string("the PNG image is truncated or damaged (") + decoder_.reason.data() + ")");
    calls();
  }

  std::vector<std::byte> decode(const StoredArray& array) override {
    std::vector<std::byte> stored(value_count(array.shape) * type_.bytes);
    std::vector<png_bytep> rows(array.shape[0]);
    for (size_t row = 0; row < rows.size(); ++row)
      rows[row] = reinterpret_cast<png_bytep>(&stored[row * array.shape[1] * type_.bytes]);
    attempt([&] {
      png_set_packing(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      png_read_image(png_, rows.data());
      png_read_end(png_, nullptr);
    });
    return type_.decoded(stored);
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_;
  PngDecoder decoder_;
  png_structp png_ = decoder_.png;
  png_infop info_ = decoder_.info;
  StoredType type_;
};

}  // namespace

std::unique_ptr<ArrayStore> open_png_store(const std::filesystem::path& file) {
  return std::make_unique<PngStore>(file);
}

}  // namespace aortc
