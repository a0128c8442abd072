# A stand-in for ESP-IDF's build system.
set(ESP_PLATFORM 1)
set(idf_scripts "${CMAKE_CURRENT_LIST_DIR}")

function(idf_component_register)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "SRCS;INCLUDE_DIRS")
  get_filename_component(name "${COMPONENT_DIR}" NAME)
  add_library(__idf_${name} STATIC ${arg_SRCS})
  target_include_directories(__idf_${name} PUBLIC ${arg_INCLUDE_DIRS})
  set_property(GLOBAL APPEND PROPERTY idf_libraries __idf_${name})
  set(COMPONENT_LIB __idf_${name} PARENT_SCOPE)
endfunction()

function(idf_build_get_property result property)
  set(${result} "${idf_${property}}" PARENT_SCOPE)
endfunction()

function(partition_table_get_partition_info result selector field)
  string(REGEX REPLACE "^--partition-name " "" name "${selector}")
  file(STRINGS "${idf_PROJECT_DIR}/partitions.csv" row REGEX "^${name},")
  string(REGEX REPLACE ", *" ";" row "${row}")
  set(fields name type subtype offset size)
  list(FIND fields ${field} column)
  list(GET row ${column} value)
  set(${result} ${value} PARENT_SCOPE)
endfunction()

# There is room for one partition, which esp_partition.h reads from the file.
function(esptool_py_flash_to_partition target name file)
  partition_table_get_partition_info(size "--partition-name ${name}" size)
  target_compile_definitions(${COMPONENT_LIB} PRIVATE
    "STAND_IN_PARTITION=\"${name}\"" STAND_IN_PARTITION_SIZE=${size} "STAND_IN_FILE=\"${file}\"")
endfunction()

macro(project name)
  _project(${name} C)
  function(project) # as in ESP-IDF, a library's own project() does not start all this again
  endfunction()
  set(idf_PROJECT_DIR "${CMAKE_SOURCE_DIR}")
  add_compile_options(-std=gnu17 -Wall -Wextra -Werror)
  include_directories("${idf_scripts}/../../include")

  file(GLOB own_components "${CMAKE_SOURCE_DIR}/components/*")
  foreach(folder ${EXTRA_COMPONENT_DIRS} ${own_components} "${CMAKE_SOURCE_DIR}/main")
    get_filename_component(COMPONENT_DIR "${folder}" ABSOLUTE)
    get_filename_component(COMPONENT_NAME "${COMPONENT_DIR}" NAME)
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
      "${CMAKE_COMMAND}" "-DCOMPONENT_DIR=${COMPONENT_DIR}" -P "${idf_scripts}/requirements.cmake")
    add_subdirectory("${COMPONENT_DIR}" "esp-idf/${COMPONENT_NAME}")
  endforeach()

  # The main component requires all the others.
  get_property(libraries GLOBAL PROPERTY idf_libraries)
  list(REMOVE_ITEM libraries __idf_main)
  target_link_libraries(__idf_main PUBLIC ${libraries})
  file(WRITE "${CMAKE_BINARY_DIR}/start.c" "void app_main(void); int main(void) { app_main(); }")
  add_executable(${name} "${CMAKE_BINARY_DIR}/start.c")
  target_link_libraries(${name} __idf_main)
endmacro()
