// Tells an array file's format from its first bytes, whatever its name. Failures throw InputError.
#pragma once

#include <filesystem>
#include <string_view>

namespace aortc {

// Gzipped data are taken for FITS, and a zip archive for .npz, until they are opened.
enum class FileFormat { fits, npy, npz, png, tiff, matlab, text };

FileFormat format_of(const std::filesystem::path& file);
// Whether it is FITS that is not gzipped.
bool begins_like_fits(const std::filesystem::path& file);

// Names the format that the file has, followed by `detail`, and lists those that are read.
[[noreturn]] void refuse_format(const std::filesystem::path& file, std::string_view detail = {});

}  // namespace aortc
