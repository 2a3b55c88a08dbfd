cmake_minimum_required(VERSION 3.14)
project(consumer C)

if(WAY STREQUAL "find_package")
    find_package(cuload ${WANTED} REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
    add_subdirectory(third_party/cuload)
else()
    include(FetchContent)
    FetchContent_Declare(cuload GIT_REPOSITORY ${CULOAD_URL} GIT_TAG main)
    FetchContent_MakeAvailable(cuload)
endif()

add_executable(app main.c)
target_link_libraries(app PRIVATE cuload::cuload)
target_link_options(app PRIVATE -Wl,--gc-sections)

add_executable(ported main.c)
target_compile_definitions(ported PRIVATE COMPAT)
target_link_libraries(ported PRIVATE cuload::compat)

add_library(plugin SHARED main.c)
target_link_libraries(plugin PRIVATE cuload::cuload)
