// The one rule for the files that commands write: a file that the configuration names, or that this command
// did not write, is replaced only with --force. See docs/configuration.md.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "cli/command_line.hpp"
#include "client/connection.hpp"
#include "config/yaml.hpp"

namespace aortc {

struct OutputFile {
  std::filesystem::path path;  // empty if it was not asked for
  // Whether this result is applied to the key, and fits the other configured files. It may then replace that
  // key's file, and the caller keeps the old one.
  std::function<bool(const std::string& key, const std::vector<NamedFile>& configured)> is_applied_to;
  // Recognises the command's earlier output, where that has no mark from signature.hpp.
  std::function<bool(const std::filesystem::path&)> is_own;
  bool may_be_replaced = false;  // whatever names it; the caller keeps the old one
};

// What a command reads. An empty name stands for no file.
struct InputFiles {
  // CONFIG, the files that it names, and the CURVE keys. For an endpoint, the daemon is asked.
  ClientArguments client;
  std::vector<std::string> others;
};

// Whether `name` leads to the file, by any link, and with or without a choice of array such as "[2]".
bool leads_to(const std::string& name, const std::filesystem::path& file);

// CONFIG's own file and those that it names. For an endpoint, the daemon is asked.
std::vector<NamedFile> configured_files(const ClientArguments& client);

class OutputRule {
 public:
  // Declares --force. `also` continues its help, for a command in which it has a second effect.
  void declare(Command& command, const std::string& also = {});
  // Declares --replace instead, for a command whose --force allows something else.
  void declare_replace(Command& command);

  // Call this before the work begins. It throws InputError unless each file can be written and may be
  // replaced. An input is never replaced, even with --force.
  void check(const std::vector<OutputFile>& outputs, const InputFiles& inputs = {}) const;

  // For the signature: "process" or "calibrate dark".
  const std::string& command() const { return command_; }
  bool force() const { return force_; }

 private:
  void check_replacement(const OutputFile& output, const std::vector<NamedFile>& configured) const;

  std::string command_, flag_ = "--force";
  bool force_ = false;
};

}  // namespace aortc
