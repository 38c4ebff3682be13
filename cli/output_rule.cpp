#include "cli/output_rule.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <optional>

#include "base/error.hpp"
#include "cli/signature.hpp"
#include "client/control_client.hpp"
#include "daemon/host/files_in_use.hpp"
#include "formats/arrays/array_name.hpp"

namespace aortc {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const fs::path& file, std::string_view problem) {
  throw InputError(file.string(), "", problem);
}

bool is_taken(const fs::path& file) {
  std::error_code ignored;
  return exists(symlink_status(file, ignored));
}

void require_place_for(const fs::path& file) {
  std::error_code ignored;
  if (!file.has_filename() || (exists(file, ignored) && !is_regular_file(file, ignored)))
    refuse(file, "found a directory, pipe or device, expected a file name to write to");
  // A file of that literal name would from then on be read in place of the chosen array.
  if (const ArrayName name(file); name.part && is_taken(name.file))
    refuse(file, "found a choice of array in brackets, expected a plain file name to write to");
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (!is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0)
    refuse(file, "cannot write the file, expected it in a folder that exists and can be written");
}

}  // namespace

bool leads_to(const std::string& name, const fs::path& file) {
  std::error_code absent;
  return equivalent(ArrayName(name).file, file, absent);
}

std::vector<NamedFile> configured_files(const ClientArguments& client) {
  constexpr double kTimeoutS = 600;  // the request waits behind any change
  if (client.config.file.empty()) return {};
  if (!client.is_endpoint()) {
    std::vector<NamedFile> files = named_files(client.config.file, client.config.overrides());
    files.push_back({kConfigurationItself, client.config.file});
    return files;
  }
  const Reply reply = ask_daemon(client, {.json = {{"op", "_files"}}}, kTimeoutS);
  throw_if_refused(reply);
  std::vector<NamedFile> files;
  for (const auto& [key, name] : reply.json.at("result").items())
    files.push_back({key, name.get<std::string>()});
  return files;
}

void OutputRule::declare(Command& command, const std::string& also) {
  command_ = command.name();
  command.flag(flag_, force_,
               "Replace a file that the configuration names, or that this command did not write" + also);
}

void OutputRule::declare_replace(Command& command) {
  flag_ = "--replace";
  declare(command);
}

void OutputRule::check(const std::vector<OutputFile>& outputs, const InputFiles& inputs) const {
  std::vector<std::string> read = inputs.others;
  read.insert(read.end(), {inputs.client.config.file, inputs.client.key_file, inputs.client.server_key});
  std::vector<fs::path> written;
  for (const OutputFile& output : outputs) {
    if (output.path.empty()) continue;
    require_place_for(output.path);
    if (std::ranges::any_of(read, [&](const std::string& name) { return leads_to(name, output.path); }))
      refuse(output.path, "found an input where a result would go, expected another name for the result");
    std::error_code ignored;
    const fs::path place = weakly_canonical(absolute(output.path), ignored);
    if (std::ranges::count(written, place) > 0)
      refuse(output.path, "found one name for two results, expected a file of its own for each");
    written.push_back(place);
  }
  std::optional<std::vector<NamedFile>> configured;
  for (const OutputFile& output : outputs) {
    if (force_ || output.may_be_replaced || !is_taken(output.path)) continue;
    if (!configured) configured = configured_files(inputs.client);
    check_replacement(output, *configured);
  }
}

void OutputRule::check_replacement(const OutputFile& output, const std::vector<NamedFile>& configured) const {
  const std::string expected = "expected a new name; choose another, or replace it with " + flag_;
  bool is_applied = false;
  for (const auto& [key, name] : configured) {
    if (!leads_to(name, output.path)) continue;
    // A result is one array, so it cannot take the place of a file from which one of several is chosen.
    is_applied = output.is_applied_to && output.is_applied_to(key, configured) && !ArrayName(name).part;
    if (!is_applied)
      refuse(output.path,
             fmt::format("found the file that the configuration names as {}, {}", key, expected));
  }
  if (is_applied) return;
  if (is_named_by_running_loop(output.path))
    refuse(output.path, "found a file that the configuration of a running loop names, " + expected);
  // An empty file, as from mktemp, holds nothing to lose.
  if (std::error_code dangling; file_size(output.path, dangling) == 0) return;
  if (output.is_own ? output.is_own(output.path) : is_signed_by(command_, output.path)) return;
  refuse(output.path, fmt::format("found a file that is not as aortc {} wrote it, {}", command_, expected));
}

}  // namespace aortc
