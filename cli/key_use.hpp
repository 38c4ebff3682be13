// Which configuration keys a command acts on, so that it can refuse a --set that it would ignore.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command_line.hpp"

namespace aortc {

// A pattern is a key or a section, with '*' for any one part. The longest that covers a key decides.
struct KeyUse {
  bool acts_on(const AssignedKey& assigned) const;

  // Such a command acts on every key that no pattern covers. It may also drop any key, since a faulty one
  // would stop it.
  bool loads_whole_file = false;
  std::vector<std::string> used, unused;
  std::string advice;  // follows "expected" in the refusal
};

// For a command that runs the loop on frames of its own, without cameras, mirrors or a control socket.
KeyUse offline_key_use(const std::vector<std::string>& also_unused);

// Throws InputError for the first --set or --engine that the command would not act on.
void refuse_unused_keys(const ConfigArguments& config, const KeyUse& use);
// Has the command do that before its action.
void restrict_keys(Command& command, const ConfigArguments& config, KeyUse use);

}  // namespace aortc
