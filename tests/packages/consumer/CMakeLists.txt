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

# A program for each of the other libraries, built only when asked for.
add_custom_target(others)
foreach(name nvrtc nvjitlink nvml)
    add_executable(${name}-app EXCLUDE_FROM_ALL ${name}.c)
    target_link_libraries(${name}-app PRIVATE cuload::${name})

    add_executable(${name}-ported EXCLUDE_FROM_ALL ${name}.c)
    target_compile_definitions(${name}-ported PRIVATE COMPAT)
    target_link_libraries(${name}-ported PRIVATE cuload::${name}-compat)
    add_dependencies(others ${name}-app ${name}-ported)
endforeach()
