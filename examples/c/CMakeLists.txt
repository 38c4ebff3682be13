cmake_minimum_required(VERSION 3.16)
project(drivers LANGUAGES C)

find_package(aortc REQUIRED)
foreach(driver camera mirror)
  add_executable(${driver} ${driver}.c)
  target_link_libraries(${driver} PRIVATE aortc::aortc)
endforeach()
