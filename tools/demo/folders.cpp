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

void with_folder(const fs::path& folder, const auto& action) {
  try {
    action();
  } catch (const fs::filesystem_error& error) {
    throw InputError(folder.string(), "", "cannot write the demo's files here: " + error.code().message());
  }
}

}  // namespace

void check_replaceable(const fs::path& folder, std::span<const char* const> names, const OutputRule& rule) {
  with_folder(folder, [&] {
    if (!fs::exists(folder)) return;
    if (!fs::is_directory(folder))
      throw InputError(folder.string(), "", "found a file, expected a folder to write to");
    const std::string manifest = contents_of(folder / kManifest);
    std::vector<OutputFile> outputs{{.path = folder / kManifest, .is_own = [&](const fs::path&) {
                                       return manifest.starts_with(kManifestTitle);
                                     }}};
    for (const char* name : names) {
      outputs.push_back({.path = folder / name, .is_own = [&, name](const fs::path&) {
                           return manifest.find(manifest_line(folder, name)) != std::string::npos;
                         }});
    }
    rule.check(outputs);
  });
}

void install(const fs::path& from, const fs::path& folder, std::span<const char* const> names,
             const OutputRule& rule) {
  check_replaceable(folder, names, rule);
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
