set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Only the loop's arithmetic gains from -O3, and its folder asks for it.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")

# GCC 12 can rewrite a loop's stores as offsets from null, take them for unreachable, and drop the calls to it.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-delete-null-pointer-checks>)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

if(AORTC_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${AORTC_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(-fsanitize=${AORTC_SANITIZE})
endif()

if(AORTC_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(AORTC_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Code for 80 also runs on 86 and 89. The embedded modules, 87 and 110, need their own.
    set(wanted 80 90 100 120)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
      set(wanted 80 87 90 100 110 120)
    endif()
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
    foreach(architecture ${wanted})
      if(known MATCHES "sm_${architecture}\n")
        list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
      endif()
    endforeach()
    list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "-real" "" AT -1) # a bare number adds PTX, for later cards
  endif()
  enable_language(CUDA)
  # CMake 3.25 does not know that nvcc takes C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  # With the shared runtime the program would not start on a machine without CUDA.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.4) # as the distributions' own toolkits are
    message(WARNING "CUDA ${CMAKE_CUDA_COMPILER_VERSION} has no conditional nodes: building without the GPU engine")
  else()
    set(AORTC_HAS_CUDA ON)
  endif()
endif()

# Most of the time goes on the libraries' templates, so each folder's sources are compiled as one. Names in
# unnamed namespaces must therefore differ within a folder.
function(aortc_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${AORTC_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
