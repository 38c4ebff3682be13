// Opens a library at run time and finds its functions, so that the program starts on a machine without it.
#pragma once

#include <dlfcn.h>

#include <optional>
#include <string>

namespace aortc {

// The library is never closed, so its functions stay valid for the life of the process.
class SharedLibrary {
 public:
  std::optional<std::string> error;  // the first failure to open it or to find a function

 protected:
  explicit SharedLibrary(const std::string& file, int scope = RTLD_LOCAL)
      : handle_(dlopen(file.c_str(), RTLD_NOW | scope)) {
    if (handle_ == nullptr) error = dlerror();
  }

  template <class Function>
  Function* find(const char* name) {
    void* found = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    if (found == nullptr && !error) error = dlerror();
    return reinterpret_cast<Function*>(found);
  }

 private:
  void* handle_;
};

// A member of a SharedLibrary, with the name and the type of a function that its header declares.
#define AORTC_SYMBOL(name) decltype(&::name) const name = find<decltype(::name)>(#name)

}  // namespace aortc
