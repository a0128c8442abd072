# The tokmote C library. Add this folder with add_subdirectory() or FetchContent, and then:
#   target_link_libraries(your_firmware PRIVATE tokmote::tokmote)
# An export has this same file, and there the library includes your images.
cmake_minimum_required(VERSION 3.13)
project(tokmote LANGUAGES C)

if(NOT DEFINED TOKMOTE_KERNEL)
  set(TOKMOTE_KERNEL auto CACHE STRING "The row scan: auto, portable, thumb2, helium or host")
endif()

if(EXISTS "${PROJECT_SOURCE_DIR}/firmware/include/tokmote")
  set(root "${PROJECT_SOURCE_DIR}/firmware")
else()
  set(root "${PROJECT_SOURCE_DIR}")
endif()

# The folder's own name must not be read as a pattern.
string(REGEX REPLACE "([[*?])" "[\\1]" pattern "${root}")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  "${pattern}/core/*.c" "${pattern}/server/*.c" "${pattern}/images/*.c")

add_library(tokmote STATIC ${sources})
add_library(tokmote::tokmote ALIAS tokmote)
target_include_directories(tokmote PUBLIC "${root}/include")
target_compile_features(tokmote PRIVATE c_std_99)
target_compile_definitions(tokmote PRIVATE "TOKMOTE_KERNEL=${TOKMOTE_KERNEL}")

# Results do not depend on these. They let the linker drop what you do not call, and let the rest
# of your firmware use -ffast-math, which the library refuses.
if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
  target_compile_options(tokmote PRIVATE -ffunction-sections -fdata-sections -fno-fast-math)
endif()
