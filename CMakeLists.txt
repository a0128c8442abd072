# The tokmote C library. Add this folder with add_subdirectory() or FetchContent, and then:
#   target_link_libraries(your_firmware PRIVATE tokmote::tokmote)
# The folder is also an ESP-IDF component and a Zephyr module.
# An export has this same file, and there the library includes your images.
cmake_minimum_required(VERSION 3.13)

if(CMAKE_BUILD_EARLY_EXPANSION) # ESP-IDF first runs this as a script, to learn what it requires
  idf_component_register()
  return()
endif()

if(NOT DEFINED TOKMOTE_KERNEL)
  set(TOKMOTE_KERNEL auto CACHE STRING "The row scan: auto, portable, thumb2, helium or host")
endif()
if(NOT DEFINED TOKMOTE_GREEDY_ONLY)
  option(TOKMOTE_GREEDY_ONLY "Keep only greedy sampling, for the least flash and RAM" OFF)
endif()

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/firmware/include/tokmote")
  set(root "${CMAKE_CURRENT_SOURCE_DIR}/firmware")
else()
  set(root "${CMAKE_CURRENT_SOURCE_DIR}")
endif()

# The folder's own name must not be read as a pattern.
string(REGEX REPLACE "([[*?])" "[\\1]" pattern "${root}")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  "${pattern}/core/*.c" "${pattern}/server/*.c" "${pattern}/images/*.c")

# A component of yours that adds this folder as a subdirectory gets the plain library.
set(library tokmote)
if(ESP_PLATFORM AND COMPONENT_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  idf_component_register(SRCS ${sources} INCLUDE_DIRS "${root}/include")
  set(library ${COMPONENT_LIB})
elseif(TOKMOTE_ZEPHYR_MODULE)
  zephyr_library_named(tokmote)
  zephyr_library_sources(${sources})
  zephyr_include_directories("${root}/include")
else()
  project(tokmote LANGUAGES C)
  add_library(tokmote STATIC ${sources})
  add_library(tokmote::tokmote ALIAS tokmote)
  target_include_directories(tokmote PUBLIC "${root}/include")
  target_compile_features(tokmote PRIVATE c_std_99)
endif()
target_compile_definitions(${library} PRIVATE "TOKMOTE_KERNEL=${TOKMOTE_KERNEL}")

# Your own files need this too, as it changes the size of a struct.
if(TOKMOTE_GREEDY_ONLY AND TOKMOTE_ZEPHYR_MODULE)
  zephyr_compile_definitions(TOKMOTE_GREEDY_ONLY=1)
elseif(TOKMOTE_GREEDY_ONLY)
  target_compile_definitions(${library} PUBLIC TOKMOTE_GREEDY_ONLY=1)
endif()

# Results do not depend on these. They let the linker drop what you do not call, and let the rest
# of your firmware use -ffast-math, which the library refuses.
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections -fno-fast-math)
endif()
