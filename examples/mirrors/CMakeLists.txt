# Builds a driver for each SDK that is found. Set ALPAO_ROOT or BMC_ROOT for one in another folder.
cmake_minimum_required(VERSION 3.16)
project(mirrors LANGUAGES C)

find_package(aortc REQUIRED)
set(ALPAO_ROOT /opt/alpao CACHE PATH "The folder of ALPAO's ASDK")
set(BMC_ROOT "/opt/Boston Micromachines" CACHE PATH "The folder of Boston Micromachines' SDK")

set(CMAKE_C_STANDARD 11)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options(-O2 -Wall -Wextra)
# The older kind of run path also finds the libraries that an SDK loads from its own folder.
add_link_options(LINKER:--disable-new-dtags)

function(add_driver maker root header library)
  find_path(${maker}_headers ${header} HINTS "${root}" PATH_SUFFIXES include Include)
  find_library(${maker}_library ${library} HINTS "${root}" PATH_SUFFIXES lib lib64 Lib/x64)
  if(NOT ${maker}_headers OR NOT ${maker}_library)
    message(STATUS "Leaving out aortc-${maker}: found no ${header} with lib${library} in ${root}")
    return()
  endif()
  add_executable(aortc-${maker} main.c ${maker}.c)
  target_include_directories(aortc-${maker} SYSTEM PRIVATE "${${maker}_headers}")
  target_link_libraries(aortc-${maker} PRIVATE aortc::aortc "${${maker}_library}")
  # The rest are the libraries of the SDK's interfaces, which not every version has.
  foreach(interface ${ARGN})
    find_library(${interface}_library ${interface} HINTS "${root}" PATH_SUFFIXES lib lib64)
    if(${interface}_library)
      target_link_libraries(aortc-${maker} PRIVATE "${${interface}_library}")
    endif()
  endforeach()
  install(TARGETS aortc-${maker})
endfunction()

add_driver(alpao "${ALPAO_ROOT}" asdkWrapper.h asdk)
add_driver(bmc "${BMC_ROOT}" BMCApi.h BMC BMC_PCIeAPI BMC_USBAPI)
if(NOT TARGET aortc-alpao AND NOT TARGET aortc-bmc)
  message(FATAL_ERROR "Found neither SDK: set ALPAO_ROOT or BMC_ROOT")
endif()
