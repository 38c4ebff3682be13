# libaortc, the shared library for camera and mirror drivers, with its header, pkg-config file and CMake config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The program and the library share these objects. Without interposition they are inlined as the others are.
get_property(driver_folders GLOBAL PROPERTY AORTC_INCLUDABLE_client/driver)
foreach(folder ${driver_folders})
  aortc_target_of(${folder} target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  endif()
endforeach()
target_compile_options(aortc_client_driver PRIVATE -fopenmp-simd -fno-trapping-math)

set(driver_exports ${PROJECT_SOURCE_DIR}/client/driver/exports.map)
# A driver opens no GenICam camera, so the stand-in spares it Aravis and all that this needs.
set_target_properties(aortc_transport_genicam_without_aravis PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(libaortc SHARED $<TARGET_OBJECTS:aortc_client_driver> $<TARGET_OBJECTS:aortc_transport_genicam_without_aravis>)
target_link_libraries(libaortc PRIVATE aortc_client_driver)
target_include_directories(libaortc INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# SOVERSION rises only if aortc.h changes so that a built driver would break. python/aortc/library.py names it too.
set_target_properties(libaortc PROPERTIES OUTPUT_NAME aortc EXPORT_NAME aortc VERSION ${PROJECT_VERSION} SOVERSION 0
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${driver_exports})
# It is never unloaded, because it may have installed a handler of SIGBUS.
target_link_options(libaortc PRIVATE LINKER:--version-script=${driver_exports},--as-needed,-z,now,-z,nodelete)
if(NOT AORTC_SANITIZE)
  target_link_options(libaortc PRIVATE LINKER:--no-undefined)
endif()

install(TARGETS libaortc EXPORT aortc)
install(FILES client/driver/aortc.h TYPE INCLUDE)
install(EXPORT aortc NAMESPACE aortc:: FILE aortcConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/aortc)
write_basic_package_version_file(aortcConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/aortcConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/aortc)

# The paths are relative to the file itself, since the prefix is known only when installing.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/aortc.pc.in aortc.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/aortc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
