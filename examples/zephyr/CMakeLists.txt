# The replay server for Zephyr 3.7 or later. First, in this folder:
#   tokmote pack MODEL -o vocab.tkv --c-array src/vocab.c
cmake_minimum_required(VERSION 3.20)

if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/src/vocab.c")
  message(FATAL_ERROR "There is no vocabulary yet. Run: tokmote pack MODEL --c-array src/vocab.c")
endif()

# Leave these lines out if your west manifest lists the library.
get_filename_component(tokmote_folder "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
list(APPEND EXTRA_ZEPHYR_MODULES "${tokmote_folder}")

find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(replay_server)

target_sources(app PRIVATE src/main.c src/vocab.c)
