# What `cmake --install build` and the package hold.
include(GNUInstallDirs)

install(TARGETS aortc)
install(FILES pipeline/control/aortc_plugin.h TYPE INCLUDE)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY examples python TYPE DOC FILES_MATCHING
        REGEX "(\\.([ch]|py|typed|toml|txt|yaml)|Makefile)$" REGEX "__pycache__|/build$|egg-info" EXCLUDE)
install(DIRECTORY docs config/examples TYPE DOC PATTERN *.sim EXCLUDE)
install(FILES config/systemd/aortc.sysusers DESTINATION lib/sysusers.d RENAME aortc.conf)
install(FILES config/systemd/aortc.sysctl DESTINATION lib/sysctl.d RENAME 50-aortc.conf)
install(FILES config/systemd/aortc-mirror@.service DESTINATION lib/systemd/system)

# The units name the program by its full path, and the prefix is known only when installing.
install(CODE "
  set(unit_sources \"${PROJECT_SOURCE_DIR}/config/systemd\")
  set(program \"$<TARGET_FILE:aortc>\")
  set(bindir \"${CMAKE_INSTALL_BINDIR}\")
  set(datadir \"${CMAKE_INSTALL_DATADIR}\")
  set(mandir \"${CMAKE_INSTALL_MANDIR}\")")
install(SCRIPT cmake/install_written_files.cmake)
