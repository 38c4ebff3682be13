# The .deb that `scripts/build package` makes. It needs the libraries of the distribution that built it, so its
# version names that.
cmake_host_system_information(RESULT system QUERY DISTRIB_INFO)
set(package_version ${PROJECT_VERSION}+${system_ID}${system_VERSION_ID})

# Debian's tools want an address, and the project has none. Whoever builds a package is its maintainer.
set(maintainer_name "The aortc project")
set(maintainer_address aortc@example.org)
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(maintainer_name "$ENV{DEBFULLNAME}")
  set(maintainer_address "$ENV{DEBEMAIL}")
endif()
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "${maintainer_name} <${maintainer_address}>")

set(papers ${PROJECT_BINARY_DIR}/package)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${papers}/changelog "aortc (${package_version}) ${system_VERSION_CODENAME}; urgency=medium\n\n"
           "  * See /usr/share/doc/aortc/CHANGELOG.md.\n\n -- ${CPACK_DEBIAN_PACKAGE_MAINTAINER}  ${now}\n")
execute_process(COMMAND gzip -9nf ${papers}/changelog COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${papers}/changelog.gz config/systemd/debian/copyright TYPE DOC)

# These are compiled into the program, so their notices go with it. Other systems keep them elsewhere.
foreach(embedded cppzmq-dev libcli11-dev libeigen3-dev libfmt-dev libhwy-dev libjs-chart.js libspdlog-dev
                 nlohmann-json3-dev)
  file(REAL_PATH /usr/share/doc/${embedded}/copyright notice)
  install(FILES ${notice} DESTINATION ${CMAKE_INSTALL_DOCDIR}/notices RENAME ${embedded} OPTIONAL)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DESCRIPTION
    "Turns wavefront-sensor frames into deformable-mirror commands, on a GPU or\nthe CPU, as a systemd service.")
set(CPACK_SET_DESTDIR ON) # so that the unit sees the final prefix
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_VERSION ${package_version})
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# OpenBLAS and matio are opened at run time, where dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0, libmatio${MATIO_SOVERSION}, systemd | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst postrm prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/config/systemd/debian/)
include(CPack)
