# Builds the committed pair, so it needs a C compiler and no Python. See docs/integrating.md.
cmake_minimum_required(VERSION 3.14...3.31)
file(STRINGS "${CMAKE_CURRENT_SOURCE_DIR}/VERSION" VERSION LIMIT_COUNT 1)
project(cuload VERSION "${VERSION}" LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(CULOAD_INSTALL "Install cuload" ${top_level})
option(CULOAD_NO_CHECKS "Pass arguments to the driver unchecked" OFF)
if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
endif()

# Static whatever BUILD_SHARED_LIBS says: a library that links it has no other file to ship.
add_library(cuload STATIC src/cuload.c)
set_target_properties(cuload PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
target_include_directories(cuload PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_features(cuload PRIVATE c_std_99)
target_link_libraries(cuload PRIVATE ${CMAKE_DL_LIBS})
if(CULOAD_NO_CHECKS)
    target_compile_definitions(cuload PRIVATE CULOAD_NO_CHECKS)
endif()
# With a section for each function and slot, the linker can drop those that are never called.
if(MSVC)
    target_compile_options(cuload PRIVATE /Gy /Gw)
else()
    target_compile_options(cuload PRIVATE -ffunction-sections -fdata-sections)
endif()

add_library(cuload_compat INTERFACE)
target_include_directories(
    cuload_compat INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/compat>")
target_link_libraries(cuload_compat INTERFACE cuload)
set_target_properties(cuload_compat PROPERTIES EXPORT_NAME compat)
include(cmake/cuload-toolkit.cmake)
_cuload_keep_toolkit(cuload_compat)

add_library(cuload::cuload ALIAS cuload)
add_library(cuload::compat ALIAS cuload_compat)

# A project can export a static library that links cuload only if cuload's targets are exported too.
# That tells CMake their names, which find_package(cuload) defines. Nothing is installed by this.
set(never DESTINATION cuload_export COMPONENT cuload_export EXCLUDE_FROM_ALL)
install(TARGETS cuload cuload_compat EXPORT cuload_export ${never})
install(EXPORT cuload_export NAMESPACE cuload:: ${never})
export(EXPORT cuload_export NAMESPACE cuload::)

if(CULOAD_INSTALL)
    include(cmake/install.cmake)
endif()
