idf_component_register(SRCS main.c)

# `idf.py flash` writes the vocabulary to its partition, along with the program.
idf_build_get_property(project_dir PROJECT_DIR)
set(vocab "${project_dir}/vocab.tkv")
if(NOT EXISTS "${vocab}")
  message(FATAL_ERROR "There is no vocabulary yet. Run: tokmote pack MODEL -o ${vocab}")
endif()
esptool_py_flash_to_partition(flash vocab "${vocab}")

# The flasher does not know where a partition ends, so check each new vocabulary here.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${vocab}")
partition_table_get_partition_info(room "--partition-name vocab" size)
math(EXPR room "${room}")
file(SIZE "${vocab}" size)
if(size GREATER room)
  message(FATAL_ERROR "vocab.tkv has ${size} bytes, but its partition has room for ${room}. "
    "Enlarge it in partitions.csv, or use a smaller vocabulary.")
endif()
