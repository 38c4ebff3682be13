// The ArrayStore of a greyscale TIFF file, read with libtiff. Each page is an array.
#include <spdlog/fmt/fmt.h>
#include <tiffio.h>

#include <algorithm>

#include "formats/arrays/array_store.hpp"
#include "formats/arrays/stored_type.hpp"

namespace aortc {
namespace {

class TiffStore final : public DecodingStore {
 public:
  explicit TiffStore(const std::filesystem::path& file) : DecodingStore(file) {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
    // Without 'm' the file is mapped, and a daemon that locks its memory would read all of it.
    tiff_.reset(TIFFOpen(file.c_str(), "rm"));
    if (!tiff_) refuse_damage();
    do {
      add_page();
    } while (TIFFLastDirectory(tiff_.get()) == 0 && (is_listed_whole_ = TIFFReadDirectory(tiff_.get()) != 0));
  }

  bool may_hold_series() const override { return true; }

 private:
  [[noreturn]] void refuse_damage() const { refuse("the TIFF file is truncated or damaged"); }

  template <class Field>
  size_t field(uint32_t tag) const {
    Field value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &value);
    return value;
  }

  size_t sample_bits() const { return field<uint16_t>(TIFFTAG_BITSPERSAMPLE); }

  StoredType sample_type() const {
    using enum StoredType::Kind;
    const size_t format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const size_t bits = sample_bits() == 1 ? 8 : sample_bits();
    return {.kind = format == SAMPLEFORMAT_IEEEFP ? floating
                    : format == SAMPLEFORMAT_INT  ? signed_integer
                                                  : unsigned_integer,
            .bytes = bits % 8 == 0 && format <= SAMPLEFORMAT_VOID ? bits / 8 : 0};
  }

  void add_page() {
    StoredArray page{.number = offsets_.size(),
                     .shape = {field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH)},
                     .dtype = sample_type().dtype()};
    if (field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) != 1 ||
        field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE) {
      page.obstacle = "found a TIFF image with colour or transparency, expected greyscale";
    } else if (!sample_type().is_known()) {
      page.obstacle = fmt::format(
          "found TIFF samples of {} bits, expected real numbers of 1, 8, 16, 32 or 64", sample_bits());
    }
    offsets_.push_back(TIFFCurrentDirOffset(tiff_.get()));
    add(std::move(page));
  }

  void copy_samples(const std::byte* from, size_t samples, std::byte* to) const {
    if (sample_bits() > 1) return static_cast<void>(std::copy_n(from, samples * sample_bits() / 8, to));
    for (size_t at = 0; at < samples; ++at) to[at] = from[at / 8] >> (7 - at % 8) & std::byte{1};
  }

  // A page that is stored in strips is read as tiles of one whole row.
  std::vector<std::byte> decode(const StoredArray& page) override {
    TIFF* tiff = tiff_.get();
    if (TIFFSetSubDirectory(tiff, offsets_[page.number]) == 0) refuse_damage();
    const StoredType type = sample_type();
    const size_t height = page.shape[0];
    const size_t width = page.shape[1];
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const size_t tile_height = is_tiled ? field<uint32_t>(TIFFTAG_TILELENGTH) : 1;
    const size_t tile_width = is_tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH) : width;
    const size_t tile_bytes = is_tiled ? TIFFTileSize64(tiff) : TIFFScanlineSize64(tiff);
    const size_t row_bytes = (tile_width * sample_bits() + 7) / 8;
    constexpr size_t kMostTileBytes = 256 << 20;
    if (tile_bytes == 0 || tile_bytes > kMostTileBytes || tile_bytes != row_bytes * tile_height)
      refuse_damage();

    std::vector<std::byte> tile(tile_bytes);
    std::vector<std::byte> stored(height * width * type.bytes);
    for (size_t y = 0; y < height; y += tile_height) {
      for (size_t x = 0; x < width; x += tile_width) {
        const auto top = static_cast<uint32_t>(y);
        if ((is_tiled ? TIFFReadTile(tiff, tile.data(), static_cast<uint32_t>(x), top, 0, 0)
                      : TIFFReadScanline(tiff, tile.data(), top, 0)) < 0)
          refuse_damage();
        for (size_t row = 0; row < std::min(tile_height, height - y); ++row) {
          copy_samples(&tile[row * row_bytes], std::min(tile_width, width - x),
                       &stored[((y + row) * width + x) * type.bytes]);
        }
      }
    }
    return type.decoded(stored);
  }

  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
  std::vector<uint64_t> offsets_;  // of each page's directory
};

}  // namespace

std::unique_ptr<ArrayStore> open_tiff_store(const std::filesystem::path& file) {
  return std::make_unique<TiffStore>(file);
}

}  // namespace aortc
