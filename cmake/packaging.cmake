# `cmake --install build`, and a .deb with `scripts/build package`.
include(GNUInstallDirs)

install(TARGETS aortc)
install(FILES pipeline/control/aortc_plugin.h TYPE INCLUDE)
install(FILES docs/aortc.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md TYPE DOC OPTIONAL)
install(DIRECTORY examples python TYPE DOC FILES_MATCHING
        REGEX "(\\.([ch]|py|typed|toml|txt|yaml)|Makefile)$" REGEX "__pycache__|/build$|egg-info" EXCLUDE)
install(DIRECTORY docs config/examples TYPE DOC PATTERN aortc.1 EXCLUDE PATTERN *.sim EXCLUDE)
install(FILES config/systemd/aortc.sysusers DESTINATION lib/sysusers.d RENAME aortc.conf)
install(FILES config/systemd/aortc.sysctl DESTINATION lib/sysctl.d RENAME 50-aortc.conf)
install(FILES config/systemd/aortc-mirror@.service DESTINATION lib/systemd/system)

# These units name the program by its full path, and the prefix is known only when installing.
install(CODE "
  set(unit_sources \"${PROJECT_SOURCE_DIR}/config/systemd\")
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${prefix}")
  function(install_unit source name)
    file(READ "${unit_sources}/${source}" text)
    string(REGEX REPLACE "([= ])/usr/bin/aortc " "\\1\"${bindir}/aortc\" " text "${text}")
    set(path "${prefix}/lib/systemd/system/${name}")
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(GET path FILENAME file_name)
    file(INSTALL "${unit_sources}/${source}" DESTINATION "${folder}" RENAME "${file_name}")
    file(WRITE "$ENV{DESTDIR}${path}" "${text}")
    set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
  endfunction()
  install_unit(aortc@.service aortc@.service)
  install_unit(aortc-adapt@.service aortc-adapt@.service)
  install_unit(aortc@.service aortc-ranks@.service)
  install_unit(ranks.conf aortc-ranks@.service.d/ranks.conf)
]])

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The aortc project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "Turns wavefront-sensor frames into deformable-mirror commands, on a GPU or\nthe CPU, as a systemd service.")
set(CPACK_SET_DESTDIR ON) # so that the unit sees the final prefix
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# OpenBLAS and matio are opened at run time, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0, libmatio${MATIO_SOVERSION}, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/config/systemd/debian/*)
include(CPack)
