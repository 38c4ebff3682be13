#include "formats/arrays/file_format.hpp"

#include <magic.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/arrays/npy.hpp"

namespace aortc {
namespace {

constexpr std::string_view kFitsSignature = "SIMPLE ";

std::string first_bytes(const std::filesystem::path& file) {
  std::string start(4096, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(start.data(), std::ssize(start));
  start.resize(static_cast<size_t>(stream.gcount()));
  return start;
}

// As file(1) names it, without the details that follow a comma.
std::string format_name(const std::filesystem::path& file) {
  if (first_bytes(file).empty()) return "an empty file";
  const std::unique_ptr<magic_set, void (*)(magic_t)> magic(magic_open(MAGIC_SYMLINK), magic_close);
  const char* found =
      magic && magic_load(magic.get(), nullptr) == 0 ? magic_file(magic.get(), file.c_str()) : nullptr;
  const std::string_view name = found != nullptr ? split(found, ',')[0] : "data";
  return name == "data" ? "data of an unknown format" : std::string(name);
}

}  // namespace

FileFormat format_of(const std::filesystem::path& file) {
  using enum FileFormat;
  using namespace std::string_view_literals;
  static constexpr std::pair<std::string_view, FileFormat> kSignatures[] = {
      {kFitsSignature, fits}, {"\x1f\x8b", fits},         {kNpyMagic, npy},          {"PK\3\4", npz},
      {"\x89PNG", png},       {"II*\0"sv, tiff},          {"MM\0*"sv, tiff},         {"II+\0"sv, tiff},
      {"MM\0+"sv, tiff},      {"MATLAB 5.0 MAT", matlab}, {"MATLAB 7.3 MAT", matlab}};
  require_regular_file(file);
  const std::string start = first_bytes(file);
  for (const auto& [signature, format] : kSignatures) {
    if (start.starts_with(signature)) return format;
  }
  const auto is_binary = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
  if (std::ranges::none_of(start, is_binary)) return text;
  if (lower_case(file.extension().string()) == ".mat") return matlab;  // version 4 has no signature
  refuse_format(file);
}

bool begins_like_fits(const std::filesystem::path& file) {
  return first_bytes(file).starts_with(kFitsSignature);
}

void refuse_format(const std::filesystem::path& file, std::string_view detail) {
  throw InputError(
      file.string(), {},
      fmt::format("found {}{}, expected FITS, .npy, .npz, numbers as UTF-8 text or CSV, greyscale "
                  "PNG or TIFF, or a MATLAB file",
                  format_name(file), detail));
}

}  // namespace aortc
