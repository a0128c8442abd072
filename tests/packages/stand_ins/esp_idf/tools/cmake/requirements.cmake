# A stand-in for ESP-IDF's first pass, which runs each component's CMakeLists.txt as a script.
set(ESP_PLATFORM 1)
set(CMAKE_BUILD_EARLY_EXPANSION 1)
macro(idf_component_register)
  return()
endmacro()
include("${COMPONENT_DIR}/CMakeLists.txt")
