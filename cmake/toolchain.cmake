set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Only the loop's arithmetic gains from -O3, and its folder asks for it.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")

# GCC 12 can rewrite a loop's stores as offsets from null, take them for unreachable, and drop the calls to it.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-delete-null-pointer-checks>)

# Some packages ask for this, and a precompiled header serves only targets that agree on it.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-pthread>)

find_program(CCACHE ccache)
if(CCACHE)
  # ccache needs both of these to cache what uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

if(AORTC_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${AORTC_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(-fsanitize=${AORTC_SANITIZE})
endif()

include(cmake/cuda.cmake)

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
