// `aortc keygen` writes a new CURVE key pair.
#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command_line.hpp"
#include "transport/socket/curve.hpp"

namespace aortc {
namespace {

int keygen(const std::string& name) {
  const std::string secret_file = name + ".key";
  const std::string public_file = name + ".pub";
  for (const std::string& file : {secret_file, public_file}) {
    if (std::error_code ignored; exists(std::filesystem::symlink_status(file, ignored))) {
      throw InputError(file, "", "the file exists already, and a key is never replaced; choose another name");
    }
  }
  const std::string secret_key = new_secret_key();
  const std::string public_key = public_key_of(secret_key);
  const mode_t mask = umask(0077);
  write_new_text_file(secret_file, secret_key + '\n');
  umask(mask);
  write_new_text_file(public_file, public_key + '\n');
  fmt::print("secret key in {}\npublic key in {}: \"{}\"\n", printable(secret_file), printable(public_file),
             public_key);
  return 0;
}

}  // namespace

void declare_keygen(Command& command) {
  auto name = std::make_shared<std::string>();
  command.required("NAME", *name, "Writes NAME.key, the secret, and NAME.pub");
  command.action([name] { return keygen(*name); });
}

}  // namespace aortc
