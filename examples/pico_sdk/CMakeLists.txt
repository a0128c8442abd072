# The replay server over USB serial, for Pico SDK 2.0 or later. First, in this folder:
#   tokmote pack MODEL -o vocab.tkv --c-array vocab.c
cmake_minimum_required(VERSION 3.13)

if(NOT PICO_SDK_PATH)
  set(PICO_SDK_PATH "$ENV{PICO_SDK_PATH}" CACHE PATH "The Pico SDK's folder" FORCE)
endif()
if(NOT EXISTS "${PICO_SDK_PATH}/pico_sdk_init.cmake")
  message(FATAL_ERROR "PICO_SDK_PATH is '${PICO_SDK_PATH}'. Set it to the Pico SDK's folder.")
endif()
if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/vocab.c")
  message(FATAL_ERROR "There is no vocabulary yet. Run: tokmote pack MODEL --c-array vocab.c")
endif()

include("${PICO_SDK_PATH}/pico_sdk_init.cmake")
project(replay_server C CXX ASM)
pico_sdk_init()

add_subdirectory(../.. tokmote)
add_executable(replay_server main.c vocab.c)
target_link_libraries(replay_server pico_stdlib tokmote::tokmote)

# The SDK's own arithmetic treats denormals as zero, so it would not give the desktop's results.
pico_set_float_implementation(replay_server compiler)
pico_set_double_implementation(replay_server compiler)

# The USB interrupt shares the stack, which by default is 2 KiB. The host need not raise DTR.
target_compile_definitions(replay_server PRIVATE
  PICO_STACK_SIZE=4096 PICO_STDIO_USB_CONNECTION_WITHOUT_DTR=1)

pico_enable_stdio_usb(replay_server 1)
pico_enable_stdio_uart(replay_server 0)
pico_add_extra_outputs(replay_server)
