#include "cli/loop_names.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"

namespace aortc {
namespace {

// A broken link counts, since whoever names it means no loop.
bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(symlink_status(path, ignored));
}

// Only rank 0 of an MPI job reads the configuration, so the other nodes need not have it.
bool is_worker_rank() {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  return rank != nullptr && std::string_view(rank) != "0";
}

// Returns a configuration in the working folder that `word` falls just short of naming, or else nothing.
std::string similar_local_file(const std::string& word) {
  for (const char* ending : {".yaml", ".yml", "/config.yaml"}) {
    if (is_present(word + ending)) return word + ending;
  }
  return "";
}

[[noreturn]] void refuse_unknown_loop(const std::string& word) {
  const std::vector<std::string> names = loop_names();
  const std::string local = similar_local_file(word);
  throw InputError(
      "", "CONFIG",
      fmt::format("found {}, expected a file or the name of a loop in {}, which has {}{}", excerpt(word),
                  kLoopFolder, names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")),
                  local.empty() ? "" : fmt::format("; did you mean {}?", excerpt(local))));
}

}  // namespace

std::vector<std::string> loop_names() {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(kLoopFolder, ignored)) {
    if (entry.path().extension() == ".yaml" && entry.is_regular_file(ignored))
      names.push_back(entry.path().stem().string());
  }
  std::ranges::sort(names);
  return names;
}

std::string config_named_by(const std::string& word, bool takes_recording) {
  if (word.empty() || word.find('/') != std::string::npos) return word;  // a path or an endpoint
  std::string file = fmt::format("{}/{}.yaml", kLoopFolder, word);
  std::error_code error, ignored;
  if (!std::filesystem::is_regular_file(file, error)) {
    if (is_present(word) || word.find('.') != std::string::npos || is_worker_rank()) return word;
    if (error == std::errc::permission_denied) return file;  // reading it will give the reason
    refuse_unknown_loop(word);
  }
  const auto is_other = [&](const std::string& local) {
    return !std::filesystem::equivalent(local, file, ignored);
  };
  const bool is_folder = std::filesystem::is_directory(word, ignored);
  if (is_folder ? takes_recording && is_present(word + "/manifest.json") : is_present(word)) {
    if (is_other(word)) {
      spdlog::warn("taking {} as the {} in this folder; for the loop of that name, give {}", excerpt(word),
                   is_folder ? "recording" : "file", printable(file));
    }
    return word;
  }
  if (const std::string local = similar_local_file(word); !local.empty() && is_other(local)) {
    spdlog::warn("taking {} as the loop {}; for the file in this folder, give {}", excerpt(word),
                 printable(file), printable(local));
  }
  return file;
}

}  // namespace aortc
