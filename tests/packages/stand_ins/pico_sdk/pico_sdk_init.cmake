# A stand-in for the Pico SDK's build system.
if(PROJECT_NAME)
  message(FATAL_ERROR "The SDK chooses the compiler, so it must be included before project()")
endif()

macro(pico_sdk_init)
  add_compile_options(-Wall -Wextra -Werror)
  add_library(pico_stdlib INTERFACE)
  target_include_directories(pico_stdlib INTERFACE "${PICO_SDK_PATH}/include")
endmacro()

function(pico_enable_stdio_usb target enabled)
  target_compile_definitions(${target} PRIVATE LIB_PICO_STDIO_USB=${enabled})
endfunction()

function(pico_enable_stdio_uart target enabled)
endfunction()
function(pico_set_float_implementation target implementation)
endfunction()
function(pico_set_double_implementation target implementation)
endfunction()
function(pico_add_extra_outputs target)
endfunction()
