#include "calibration/geometry/overlay.hpp"

#include <png.h>

#include <cmath>

namespace aortc::calibration {
namespace {

using Colour = std::array<uint8_t, 3>;
constexpr Colour kInUse{0, 220, 90};
constexpr Colour kFirst{60, 160, 255};
constexpr Colour kLeftOut{255, 60, 60};
constexpr Colour kValidEdge{255, 200, 0};

// The frame in grey, enlarged by a whole factor. Drawing is in the frame's pixels.
class Canvas {
 public:
  explicit Canvas(const Image& image)
      : zoom_(std::max(1, 1200 / std::max(image.width, image.height))),
        width_(image.width * zoom_),
        height_(image.height * zoom_) {
    const float black = quantile(image.values, 0.05);
    const float range = quantile(image.values, 0.998) - black;
    dots_.reserve(static_cast<size_t>(width_) * height_);
    for (int y = 0; y < height_; ++y) {
      for (int x = 0; x < width_; ++x) {
        const float above = image.at(x / zoom_, y / zoom_) - black;
        const float part = above <= 0 ? 0 : above >= range ? 1 : above / range;
        const auto grey = static_cast<uint8_t>(255 * std::sqrt(part));
        dots_.push_back({grey, grey, grey});
      }
    }
  }

  void outline(Window box, Colour colour) {
    const int left = box.x0 * zoom_, right = (box.x0 + box.width) * zoom_ - 1;
    const int top = box.y0 * zoom_, bottom = (box.y0 + box.height) * zoom_ - 1;
    for (const int y : {top, bottom}) fill(left, y, right, y, colour);
    for (const int x : {left, right}) fill(x, top, x, bottom, colour);
  }

  // Outlines the non-zero pixels of a mask that has its corner at x0, y0.
  void outline(const Image& mask, int x0, int y0, Colour colour) {
    const auto is_set = [&](int x, int y) { return mask.holds(x, y) && mask.at(x, y) != 0; };
    for (int y = 0; y <= mask.height; ++y) {
      for (int x = 0; x <= mask.width; ++x) {
        const int left = (x0 + x) * zoom_, top = (y0 + y) * zoom_;
        if (is_set(x, y) != is_set(x - 1, y)) fill(left, top, left, top + zoom_, colour);
        if (is_set(x, y) != is_set(x, y - 1)) fill(left, top, left + zoom_, top, colour);
      }
    }
  }

  void cross(Point where, Colour colour) {
    constexpr int kArmDots = 6;
    const int x = static_cast<int>((where.real() + 0.5) * zoom_);
    const int y = static_cast<int>((where.imag() + 0.5) * zoom_);
    fill(x - kArmDots, y, x + kArmDots, y, colour);
    fill(x, y - kArmDots, x, y + kArmDots, colour);
  }

  // libpng's simplified interface cannot write a comment.
  std::string png(std::string comment) const {
    std::string bytes, keyword = "Comment";
    const png_text text{
        .compression = PNG_TEXT_COMPRESSION_NONE, .key = keyword.data(), .text = comment.data()};
    png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(writer);
    const bool written = info != nullptr && write_png(writer, info, text, bytes);
    png_destroy_write_struct(&writer, &info);
    if (!written) throw std::runtime_error("cannot make the overlay");
    return bytes;
  }

 private:
  // libpng leaves by longjmp on an error, so nothing here may need a destructor.
  bool write_png(png_structp writer, png_infop info, const png_text& text, std::string& bytes) const {
    if (setjmp(png_jmpbuf(writer)) != 0) return false;
    const auto append = [](png_structp from, png_bytep data, size_t size) {
      static_cast<std::string*>(png_get_io_ptr(from))->append(data, data + size);
    };
    png_set_write_fn(writer, &bytes, append, [](png_structp /*from*/) {});
    png_set_IHDR(writer, info, width_, height_, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_filter(writer, PNG_FILTER_TYPE_BASE, PNG_NO_FILTERS);
    png_set_compression_level(writer, 3);
    png_set_text(writer, info, &text, 1);
    png_write_info(writer, info);
    for (int y = 0; y < height_; ++y) png_write_row(writer, dots_[static_cast<size_t>(y) * width_].data());
    png_write_end(writer, nullptr);
    return true;
  }

  void fill(int left, int top, int right, int bottom, Colour colour) {
    for (int y = std::max(top, 0); y <= std::min(bottom, height_ - 1); ++y) {
      for (int x = std::max(left, 0); x <= std::min(right, width_ - 1); ++x)
        dots_[static_cast<size_t>(y) * width_ + x] = colour;
    }
  }

  const int zoom_, width_, height_;
  std::vector<Colour> dots_;
};

}  // namespace

std::string overlay_png(const Image& image, const FoundBoxes& found, std::string comment) {
  Canvas canvas(image);
  for (const Window& box : found.boxes) canvas.outline(box, kInUse);
  canvas.outline(found.boxes.front(), kFirst);
  for (const Point spot : found.left_out) canvas.cross(spot, kLeftOut);
  return canvas.png(std::move(comment));
}

std::string overlay_png(const Image& image, const FoundPupils& found, std::string comment) {
  Canvas canvas(image);
  for (size_t at = 0; at < found.discs.size(); ++at) {
    const Colour colour = at == 0 ? kFirst : kInUse;
    canvas.outline(found.valid, found.x0[at], found.y0[at], kValidEdge);
    canvas.outline({found.x0[at], found.y0[at], found.valid.width, found.valid.height}, colour);
    canvas.cross(found.discs[at].centre, colour);
  }
  return canvas.png(std::move(comment));
}

}  // namespace aortc::calibration
