#include "pipeline/control/plugin_library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sodium/crypto_hash_sha256.h>
#include <spdlog/fmt/fmt.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "config/settings.hpp"
#include "pipeline/control/aortc_plugin.h"

namespace aortc {
namespace {

[[noreturn]] void refuse_library(const std::filesystem::path& file, std::string_view problem) {
  throw InputError(file.string(), kPluginLibraryKey, problem);
}

// A copy of the file in memory. The hash is then that of the code which runs, and a file that is overwritten
// later can neither change that code nor crash it.
struct LibraryCopy {
  Descriptor memory;
  std::string sha256;
};

LibraryCopy copy_library(const std::filesystem::path& file) {
  require_regular_file(file);
  const Descriptor source(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!source) refuse_library(file, fmt::format("cannot open it: {}", std::strerror(errno)));
  Descriptor memory(memfd_create("aortc-plugin", MFD_CLOEXEC));
  if (!memory) throw std::system_error(errno, std::generic_category(), "cannot copy the plug-in");
  crypto_hash_sha256_state hash;
  crypto_hash_sha256_init(&hash);
  std::array<unsigned char, 1 << 14> piece{};
  while (const ssize_t bytes = read(source.get(), piece.data(), piece.size())) {
    if (bytes < 0) refuse_library(file, fmt::format("cannot read it: {}", std::strerror(errno)));
    if (write(memory.get(), piece.data(), static_cast<size_t>(bytes)) != bytes)
      throw std::system_error(errno, std::generic_category(), "cannot copy the plug-in");
    crypto_hash_sha256_update(&hash, piece.data(), static_cast<size_t>(bytes));
  }
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256_final(&hash, digest.data());
  return {std::move(memory), fmt::format("{:02x}", fmt::join(digest, ""))};
}

void* open_library(const std::filesystem::path& file, const Descriptor& memory) {
  // This descriptor is never closed, since dlopen() would take a later library of the same name for this one.
  const int kept = fcntl(memory.get(), F_DUPFD_CLOEXEC, 0);
  if (kept < 0) throw std::system_error(errno, std::generic_category(), "cannot copy the plug-in");
  const std::string name = fmt::format("/proc/self/fd/{}", kept);
  const KeepFloatModes keep;
  // Every symbol is bound now, or the first frame would wait for the dynamic linker.
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::string_view why = dlerror();
  if (why.starts_with(name + ": ")) why.remove_prefix(name.size() + 2);
  refuse_library(file, "cannot load it: " + printable(why));
}

}  // namespace

std::shared_ptr<const PluginLibrary> load_plugin_library(const std::filesystem::path& file,
                                                         const Settings& settings) {
  const LibraryCopy copy = copy_library(file);
  if (settings.has(kPluginHashKey) && lower_case(settings.text(kPluginHashKey)) != copy.sha256) {
    settings.fail(kPluginHashKey,
                  fmt::format("found another library in {}, with SHA-256 {}, expected {}",
                              printable(file.string()), copy.sha256, settings.text(kPluginHashKey)));
  }
  const auto* functions =
      static_cast<const aortc_plugin*>(dlsym(open_library(file, copy.memory), "aortc_law"));
  if (functions == nullptr)
    refuse_library(file, "found no symbol aortc_law, expected a plug-in as in aortc_plugin.h");
  if (functions->version != AORTC_PLUGIN_VERSION) {
    refuse_library(file, fmt::format("found version {} of aortc_plugin.h, expected {}", functions->version,
                                     AORTC_PLUGIN_VERSION));
  }
  if (functions->configure == nullptr || functions->step == nullptr)
    refuse_library(file, "found a null function in aortc_law, expected both configure and step");
  return std::make_shared<const PluginLibrary>(PluginLibrary{file, copy.sha256, functions});
}

}  // namespace aortc
