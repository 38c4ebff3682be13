#include "tools/demo/folders.hpp"

#include <spdlog/fmt/fmt.h>

#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc::demo {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = ".aortc-demo";
constexpr std::string_view kManifestTitle =
    "# What aortc demo wrote here, and may replace while it is unchanged\n";

// Empty for anything but a plain file: the demo makes no links, and no large files.
std::string contents_of(const fs::path& file) {
  constexpr uintmax_t kMostBytes = 1 << 30;
  if (!fs::is_regular_file(fs::symlink_status(file)) || fs::file_size(file) > kMostBytes) return {};
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

std::string manifest_line(const fs::path& folder, const char* name) {
  return fmt::format("{:016x} {}\n", std::hash<std::string>{}(contents_of(folder / name)), name);
}

[[noreturn]] void refuse(const fs::path& file) {
  throw InputError(file.string(), "",
                   "found a file that was edited or is not the demo's, expected none; move it, or choose "
                   "another folder with --out");
}

void with_folder(const fs::path& folder, const auto& action) {
  try {
    action();
  } catch (const fs::filesystem_error& error) {
    throw InputError(folder.string(), "", "cannot write the demo's files here: " + error.code().message());
  }
}

}  // namespace

void check_replaceable(const fs::path& folder, std::span<const char* const> names) {
  with_folder(folder, [&] {
    if (fs::exists(folder) && !fs::is_directory(folder)) {
      throw InputError(folder.string(), "", "found a file, expected a folder to write to");
    }
    const auto taken = [&](const char* name) { return fs::exists(fs::symlink_status(folder / name)); };
    const std::string manifest = contents_of(folder / kManifest);
    if (taken(kManifest) && !manifest.starts_with(kManifestTitle)) refuse(folder / kManifest);
    for (const char* name : names) {
      if (taken(name) && manifest.find(manifest_line(folder, name)) == std::string::npos)
        refuse(folder / name);
    }
  });
}

void install(const fs::path& from, const fs::path& folder, std::span<const char* const> names) {
  check_replaceable(folder, names);
  with_folder(folder, [&] {
    fs::create_directories(folder);
    // Old files go first and new ones come last, so that the manifest lists whatever a failure leaves behind.
    std::string manifest(kManifestTitle);
    for (const char* name : names) {
      fs::remove(folder / name);
      manifest += manifest_line(from, name);
    }
    fs::remove(folder / kManifest);
    write_new_text_file(folder / kManifest, manifest);
    for (const char* name : names) fs::copy_file(from / name, folder / name);
  });
}

}  // namespace aortc::demo
