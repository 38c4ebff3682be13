// `aortc completion` prints a shell's script. Each script passes the command line to `aortc --complete`,
// whose answer is described in cli/completion.hpp.
#include <spdlog/fmt/fmt.h>

#include "cli/command_line.hpp"

namespace aortc {
namespace {

constexpr std::string_view kBashScript = R"script(# Completion of aortc for bash.
_aortc() {
  local rest=${COMP_LINE:0:COMP_POINT} current=$2 piece paths candidate index
  local -a words=()
  # Bash also splits words at = and :, so the pieces with no space between them are joined again.
  for ((index = 0; index <= COMP_CWORD; index++)); do
    if ((index == 0)) || [[ $rest == [[:space:]]* ]]; then words+=(""); fi
    rest=${rest#"${rest%%[![:space:]]*}"}
    piece=${COMP_WORDS[index]}
    ((index < COMP_CWORD)) || piece=$rest
    words[-1]+=$piece
    rest=${rest:${#piece}}
  done
  words=("${words[@]/#\~\//$HOME/}")

  COMPREPLY=()
  {
    read -r paths
    while IFS=$'\t' read -r candidate _; do COMPREPLY+=("${current%"${current##*=}"}$candidate"); done
  } < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)

  if ((${#COMPREPLY[@]} == 0)); then
    case $paths in
      files) compopt -o default ;;
      folders) compopt -o dirnames ;;
    esac
  elif [[ $paths == files ]]; then
    compopt -o filenames
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$current")
  elif [[ ${COMPREPLY[0]} == *[.=] ]]; then
    compopt -o nospace
  fi
}
complete -F _aortc aortc
)script";

constexpr std::string_view kZshScript = R"script(#compdef aortc
# Completion of aortc for zsh.
_aortc() {
  local line found=1
  local -a typed answer finished unfinished
  typed=("${(@Q)words[1,CURRENT-1]}" "${(Q)PREFIX}")
  typed=("${(@)typed/#\~\//$HOME/}")
  answer=("${(@f)$("$typed[1]" --complete "${(@)typed[2,-1]}" 2>/dev/null)}")
  for line in "${(@)answer[2,-1]}"; do
    if [[ ${line%%$'\t'*} == *[.=] ]]; then
      unfinished+=("${${line%$'\t'}/$'\t'/:}")
    else
      finished+=("${${line%$'\t'}/$'\t'/:}")
    fi
  done

  compset -P '*='
  _describe -t words word finished && found=0
  _describe -t keys key unfinished -S '' && found=0
  case $answer[1] in
    files) _files && found=0 ;;
    folders) _files -/ && found=0 ;;
  esac
  return found
}

# As a file in fpath, this script is the body of the function. Otherwise it is being sourced.
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _aortc "$@"
else
  compdef _aortc aortc
fi
)script";

}  // namespace

void declare_completion(Command& command) {
  auto shell = std::make_shared<std::string>();
  command.required("SHELL", *shell, "The shell to print the script for");
  command.choices(
      "SHELL", *shell,
      {{"bash", "", "Source the script in ~/.bashrc"},
       {"zsh", "", "Source it in ~/.zshrc after compinit, or save it as _aortc in a folder of fpath"}});
  command.action([shell] {
    fmt::print("{}", *shell == "bash" ? kBashScript : kZshScript);
    return 0;
  });
}

}  // namespace aortc
