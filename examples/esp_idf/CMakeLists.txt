# The replay server for ESP-IDF 5.1 or later. First, in this folder: tokmote pack MODEL -o vocab.tkv
cmake_minimum_required(VERSION 3.16)

# In a project of your own, put the library in components/tokmote and leave this line out.
set(EXTRA_COMPONENT_DIRS "${CMAKE_CURRENT_LIST_DIR}/../..")

include("$ENV{IDF_PATH}/tools/cmake/project.cmake")
project(replay_server)
