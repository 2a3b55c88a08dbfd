# Builds the committed pairs, so it needs a C compiler and no Python. See docs/integrating.md.
cmake_minimum_required(VERSION 3.14...3.31)
file(STRINGS "${CMAKE_CURRENT_SOURCE_DIR}/VERSION" VERSION LIMIT_COUNT 1)
project(cuload VERSION "${VERSION}" LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(CULOAD_INSTALL "Install cuload" ${top_level})
option(CULOAD_NO_CHECKS "Pass arguments on unchecked" OFF)
if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release)
endif()

# A project can export a static library that links cuload only if cuload's targets are exported too.
# That tells CMake their names, which find_package(cuload) defines. Nothing is installed by this.
set(never DESTINATION cuload_export COMPONENT cuload_export EXCLUDE_FROM_ALL)

include(cmake/cuload-libraries.cmake)
foreach(library IN LISTS _cuload_libraries)
    _cuload_names(${library})

    # Static whatever BUILD_SHARED_LIBS says: a library that links it has no other file to ship.
    add_library(${STEM} STATIC src/${STEM}.c)
    set_target_properties(
        ${STEM} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF EXPORT_NAME ${target})
    if(NOT top_level AND NOT library MATCHES "^cuda$")
        set_target_properties(${STEM} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
    target_include_directories(${STEM} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
    target_compile_features(${STEM} PRIVATE c_std_99)
    target_link_libraries(${STEM} PRIVATE ${CMAKE_DL_LIBS})
    if(CULOAD_NO_CHECKS)
        target_compile_definitions(${STEM} PRIVATE CULOAD_NO_CHECKS)
    endif()
    # With a section for each function and slot, the linker can drop those that are never called.
    if(MSVC)
        target_compile_options(${STEM} PRIVATE /Gy /Gw)
    else()
        target_compile_options(${STEM} PRIVATE -ffunction-sections -fdata-sections)
    endif()

    add_library(${STEM}_compat INTERFACE)
    target_include_directories(
        ${STEM}_compat INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${stand_ins}>")
    target_link_libraries(${STEM}_compat INTERFACE ${STEM})
    set_target_properties(${STEM}_compat PROPERTIES EXPORT_NAME ${compat})
    _cuload_keep_toolkit(${STEM}_compat)

    add_library(cuload::${target} ALIAS ${STEM})
    add_library(cuload::${compat} ALIAS ${STEM}_compat)
    install(TARGETS ${STEM} ${STEM}_compat EXPORT cuload_export ${never})
endforeach()

install(EXPORT cuload_export NAMESPACE cuload:: ${never})
export(EXPORT cuload_export NAMESPACE cuload::)

if(CULOAD_INSTALL)
    include(cmake/install.cmake)
endif()
