#include <fitsio.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <cmath>
#include <sstream>

#include "formats/arrays/array_reader.hpp"
#include "formats/box_table.hpp"
#include "formats/fits.hpp"
#include "tests/support/files.hpp"

namespace aortc {
namespace {

using Floats = std::vector<float>;
using Shape = std::vector<size_t>;

enum class Layout { primary, after_table, rice, lossless_gzip };

struct Image {
  int bitpix;
  std::vector<long> axes;  // NAXIS1 first
  std::vector<double> values;
  Layout layout = Layout::primary;
};

std::string make_fits(Image image) {
  int status = 0;
  fitsfile* file = nullptr;
  fits_create_file(&file, "!a.fits", &status);
  if (image.layout == Layout::after_table)
    fits_create_tbl(file, BINARY_TBL, 0, 0, nullptr, nullptr, nullptr, "T", &status);
  if (image.layout == Layout::rice) fits_set_compression_type(file, RICE_1, &status);
  if (image.layout == Layout::lossless_gzip) {
    fits_set_compression_type(file, GZIP_2, &status);
    fits_set_quantize_level(file, 0, &status);
  }
  fits_create_img(file, image.bitpix, static_cast<int>(image.axes.size()), image.axes.data(), &status);
  const auto count = static_cast<LONGLONG>(image.values.size());
  if (image.bitpix == SHORT_IMG) {  // tile compression converts few types
    std::vector<short> shorts(image.values.begin(), image.values.end());
    fits_write_img(file, TSHORT, 1, count, shorts.data(), &status);
  } else {
    fits_write_img(file, TDOUBLE, 1, count, image.values.data(), &status);
  }
  fits_close_file(file, &status);
  REQUIRE(status == 0);
  return "a.fits";
}

// A primary HDU written byte by byte, from the FITS standard.
std::string raw_fits(const std::vector<std::pair<std::string, std::string>>& cards, std::string data) {
  std::string header = fmt::format("{:<8}= {:>20}{:50}", "SIMPLE", "T", "");
  for (const auto& [key, value] : cards) header += fmt::format("{:<8}= {:>20}{:50}", key, value, "");
  data.resize(2880);
  return write_file("raw.fits", fmt::format("{:<2880}", header + "END") + data);
}

std::string log_of_reading(const std::string& file) {
  std::ostringstream log;
  auto& sinks = spdlog::default_logger()->sinks();
  const auto previous = std::exchange(sinks, {std::make_shared<spdlog::sinks::ostream_sink_st>(log)});
  CHECK_NOTHROW(read_array(file));
  sinks = previous;
  return log.str();
}

TEST_CASE_METHOD(InScratchDirectory, "FITS images of every type are read in NumPy's order") {
  const std::tuple<int, DataType, float> types[] = {
      {BYTE_IMG, DataType::uint8, 255},        {SBYTE_IMG, DataType::int16, -128},
      {SHORT_IMG, DataType::int16, -30000},    {USHORT_IMG, DataType::uint16, 40000},
      {LONG_IMG, DataType::int32, -2e9},       {ULONG_IMG, DataType::uint32, 4e9},
      {LONGLONG_IMG, DataType::float64, 1e12}, {FLOAT_IMG, DataType::float32, 0.25},
      {DOUBLE_IMG, DataType::float64, 0.25}};
  for (const auto& [bitpix, dtype, extreme] : types) {
    const std::string file = make_fits({bitpix, {3, 2}, {1, 2, 3, 4, 5, extreme}});
    CHECK(ArrayReader(file).dtype() == dtype);
    CHECK(read_array(file) == Array::from({2, 3}, {1, 2, 3, 4, 5, extreme}));
  }
  CHECK(values_of(ArrayReader(make_fits({DOUBLE_IMG, {1}, {0.1}})).read_all(Rounding::down)) ==
        Floats{0x1.999998p-4F});
}

TEST_CASE_METHOD(InScratchDirectory, "Frames are read piece by piece from any HDU") {
  const Layout layout = GENERATE(Layout::primary, Layout::after_table, Layout::rice);
  ArrayReader reader(make_fits({SHORT_IMG, {2, 2, 3}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, layout}));
  CHECK(reader.shape() == Shape{3, 2, 2});
  std::vector<int16_t> frame(4);
  reader.read(4, std::as_writable_bytes(std::span(frame)));
  CHECK(frame == std::vector<int16_t>{4, 5, 6, 7});
  CHECK_REFUSED(reader.read(9, std::as_writable_bytes(std::span(frame))), "found 12 values");
}

TEST_CASE_METHOD(InScratchDirectory, "Only lossy compression is warned of") {
  std::vector<double> noise(400);
  for (size_t i = 0; i < noise.size(); ++i) noise[i] = std::sin(static_cast<double>(i * i));
  CHECK(log_of_reading(make_fits({DOUBLE_IMG, {200, 2}, noise, Layout::rice})).find("lossy") !=
        std::string::npos);
  CHECK(log_of_reading(make_fits({DOUBLE_IMG, {200, 2}, noise, Layout::lossless_gzip})).empty());
  CHECK(values_of(read_array("a.fits")) == Floats(noise.begin(), noise.end()));
}

TEST_CASE_METHOD(InScratchDirectory, "Values that are not finite float32 are refused by index") {
  CHECK_REFUSED(read_array(make_fits({FLOAT_IMG, {2, 2}, {0, 0, NAN, 0}})),
                "a.fits: found nan at index [1, 0]");
  CHECK_REFUSED(read_array(make_fits({DOUBLE_IMG, {2}, {0, INFINITY}})), "found inf at index [1]");
  CHECK_REFUSED(read_array(make_fits({DOUBLE_IMG, {1}, {1e300}})), "found inf at index [0]");
  const std::string blank =
      raw_fits({{"BITPIX", "8"}, {"NAXIS", "1"}, {"NAXIS1", "2"}, {"BLANK", "66"}}, "AB");
  CHECK_REFUSED(read_array(blank), "found nan at index [1]");
}

TEST_CASE_METHOD(InScratchDirectory, "Scaled integers are read as their physical values") {
  const std::string file =
      raw_fits({{"BITPIX", "8"}, {"NAXIS", "1"}, {"NAXIS1", "2"}, {"BSCALE", "0.5"}}, "AB");
  CHECK(ArrayReader(file).dtype() == DataType::float32);
  CHECK(values_of(read_array(file)) == Floats{32.5, 33});
}

TEST_CASE_METHOD(InScratchDirectory, "Unfit FITS files are refused before anything is allocated") {
  const auto square = [](const std::string& side) {
    return raw_fits({{"BITPIX", "-32"}, {"NAXIS", "2"}, {"NAXIS1", side}, {"NAXIS2", side}}, "");
  };
  CHECK_REFUSED(ArrayReader(square("1000000")), "shape (1000000, 1000000) is truncated");
  CHECK_REFUSED(ArrayReader(square("2000000000")), "too large");
  CHECK_REFUSED(read_array(square("0")), "found no image");
  CHECK_REFUSED(read_array(write_file("text.fits", "SIMPLE  = 3\n")), "text.fits: not a FITS file");
  REQUIRE(mkfifo("pipe", 0600) == 0);
  CHECK_REFUSED(read_array("pipe"), "found a pipe");
  CHECK_REFUSED(read_array("."), "found a directory");
}

TEST_CASE_METHOD(InScratchDirectory, "FITS names are taken literally") {
  const Array array = Array::from({2}, {1, 2});
  for (const char* name :
       {"a[1].fits", "n.fits(copy.fits)", " a b.fits", "!a.fits", "~a.fits", "-", "b.fits.gz"}) {
    write_fits(name, array);
    CHECK(std::filesystem::exists(name));
    CHECK(read_array(name) == array);
  }
  CHECK_FALSE(std::filesystem::exists("copy.fits"));
  CHECK_REFUSED(read_array("b.fits"), "b.fits: cannot read the file");
}

TEST_CASE_METHOD(InScratchDirectory, "A FITS file is replaced whole or not at all") {
  write_file("out.fits", "old");
  {
    FitsWriter abandoned("out.fits", Shape{1'000'000, 1000});
    abandoned.append(Floats{1});
    CHECK_REFUSED(abandoned.commit(), "found 1 values to write");
  }
  CHECK(read_file("out.fits") == "old");
  FitsWriter writer("out.fits", Shape{2, 1});
  writer.append(Floats{1});
  writer.append(Floats{-2});
  CHECK_REFUSED(writer.append(Floats{3}), "more values");
  writer.commit();
  const std::string bytes = read_file("out.fits");
  CHECK(bytes.find("NAXIS2  =                    2") != std::string::npos);
  CHECK(bytes.substr(2880, 8) == std::string("\x3f\x80\0\0\xc0\0\0\0", 8));
  CHECK(std::distance(std::filesystem::directory_iterator("."), {}) == 1);
  CHECK_REFUSED(FitsWriter("absent/out.fits", Shape{1}), "absent/out.fits: cannot write the file");
  CHECK_REFUSED(FitsWriter(".", Shape{1}), "found a directory");
}

TEST_CASE_METHOD(InScratchDirectory, "Box tables as people save them give the same boxes") {
  for (const char* text : {
           "x0,y0,width,height\n0,1,24,3\n1200,5,6,7\n",
           "\xef\xbb\xbfx0,y0,width,height\r\n0,1,24,3\r\n1200,5,6,7",
           "Height, WIDTH ,note,Y0,X0\n3,24.0,\"a, \"\"b\"\"\nc\",1,0\n\n,,,,\n7,6,,5,1.2e3\n",
           "sep=;\nBoxes of \"May\"\nx0;y0;width;height;\n0;1;24,0;3;\n1200;5;6;7;\n",
           "\tx0\ty0\twidth\theight\r\t0\t1\t24\t3\r1\t1200\t5\t6\t7\r",
           "# x0,y0,width,height\n\"0\",1,24,3\n# 9,9,9,9\n#note\n1200,5,6,7\n",
       }) {
    CAPTURE(text);
    CHECK(read_box_table(write_file("b.csv", text)) == Array::from({2, 4}, {0, 1, 24, 3, 1200, 5, 6, 7}));
  }
}

TEST_CASE_METHOD(InScratchDirectory, "Faulty box tables are refused with line and column") {
  const std::string header = "x0,y0,width,height\n";
  std::string too_many = header;
  for (size_t i = 0; i <= kMaxBoxes; ++i) too_many += "0,0,1,1\n";
  const std::pair<std::string, std::string> cases[] = {
      {"0,0,4,4\n", "b.csv: found no header row"},
      {"x0,y0,w,h\n0,0,4,4\n", "b.csv:1: found 'x0, y0, w, h', expected the columns"},
      {"x0,y0,width,height,X0\n", "b.csv:1: x0: repeated column"},
      {header, "found no boxes"},
      {header + "\n0,0,4.5,4\n", "b.csv:3: width: found '4.5', expected a whole number from 1 to 4096"},
      {header + "-1,0,4,4\n", "x0: found '-1'"},
      {header + "0,nan,4,4\n", "y0: found 'nan'"},
      {header + "0,0,4\n", "height: found nothing"},
      {header + "1,200,0,4,4\n", "found 5 fields"},
      {header + "#REF!,0,4,4\n0,0,4,4\n", "b.csv:2: found '#REF!,0,4,4'"},
      {header + "0,0,4,\"4\n0,0,4,4\n", "b.csv:2: found a '\"' that is never closed"},
      {header + "0,0,4,4\"\n", "b.csv:2: found a stray"},
      {"x0;y0;width;height\n1.000;0;4;4\n", "thousands or decimals"},
      {too_many, "more than 131072 boxes"},
  };
  for (const auto& faulty : cases)
    CHECK_REFUSED(read_box_table(write_file("b.csv", faulty.first)), faulty.second);
}

}  // namespace
}  // namespace aortc
