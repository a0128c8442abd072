# A stand-in for Zephyr's build system.
enable_language(C)

add_library(zephyr_interface INTERFACE)
target_include_directories(zephyr_interface INTERFACE "${CMAKE_CURRENT_LIST_DIR}/include")
target_compile_definitions(zephyr_interface INTERFACE KERNEL __ZEPHYR__=1)
target_compile_options(zephyr_interface INTERFACE -std=c99 -Wall -Wextra -Werror)

add_executable(app)
set_target_properties(app PROPERTIES OUTPUT_NAME replay_server)
target_link_libraries(app PRIVATE zephyr_interface)

macro(zephyr_library_named name)
  set(ZEPHYR_CURRENT_LIBRARY ${name})
  add_library(${name} STATIC)
  target_link_libraries(${name} PUBLIC zephyr_interface)
  target_link_libraries(app PRIVATE ${name})
endmacro()

function(zephyr_library_sources)
  target_sources(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
endfunction()

function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${ARGN})
endfunction()

# A module's options are those that its Kconfig declares and the application's prj.conf turns on.
file(STRINGS "${CMAKE_SOURCE_DIR}/prj.conf" settings)
foreach(module ${EXTRA_ZEPHYR_MODULES})
  file(READ "${module}/zephyr/module.yml" manifest)
  string(REGEX MATCH "  kconfig: ([^\n]+)" line "${manifest}")
  file(STRINGS "${module}/${CMAKE_MATCH_1}" options REGEX "^config ")
  list(TRANSFORM options REPLACE "^config " CONFIG_)
  foreach(option ${options})
    if("${option}=y" IN_LIST settings)
      set(${option} y)
    endif()
  endforeach()
  string(REGEX MATCH "  cmake: ([^\n]+)" line "${manifest}")
  get_filename_component(name "${module}" NAME)
  add_subdirectory("${module}/${CMAKE_MATCH_1}" "modules/${name}")
endforeach()
