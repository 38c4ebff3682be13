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
  foreach(unit aortc@.service aortc-adapt@.service)
    file(READ "${unit_sources}/${unit}" text)
    string(REPLACE "=/usr/bin/aortc " "=\"${bindir}/aortc\" " text "${text}")
    file(INSTALL "${unit_sources}/${unit}" DESTINATION "${prefix}/lib/systemd/system")
    file(WRITE "$ENV{DESTDIR}${prefix}/lib/systemd/system/${unit}" "${text}")
  endforeach()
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
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/config/systemd/debian/*)
include(CPack)
