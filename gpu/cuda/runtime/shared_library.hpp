#pragma once

#include <dlfcn.h>

#include <optional>
#include <string>

namespace aortc {

// One that is opened at run time, so that the program starts without it. It is never closed.
class SharedLibrary {
 public:
  std::optional<std::string> error;  // the first

 protected:
  explicit SharedLibrary(const std::string& file) : handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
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
