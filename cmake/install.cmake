# Fills in the same templates as mk/install.mk.
include(GNUInstallDirs)

set(ARCHIVE_PREFIX "${CMAKE_STATIC_LIBRARY_PREFIX}")
set(ARCHIVE_SUFFIX "${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(LIBS "${CMAKE_DL_LIBS}")
list(TRANSFORM LIBS PREPEND -l)

# `cmake --install --prefix` comes later, so every path is relative to the file that holds it.
file(RELATIVE_PATH LIB_TO_PREFIX "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH LIB_TO_INCLUDE "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(LIBDIR "\${pcfiledir}/..")
set(PREFIX "${LIBDIR}/${LIB_TO_PREFIX}")
set(INCLUDEDIR "${LIBDIR}/${LIB_TO_INCLUDE}")

# Installs a file or folder of the library STEM, unless that is built on demand and has not been.
function(cuload_install source folder name)
    set(destination "[[${folder}]]")
    if(NOT IS_ABSOLUTE "${folder}")
        set(destination "\"\${CMAKE_INSTALL_PREFIX}/${folder}\"")
    endif()
    set(code "file(INSTALL DESTINATION ${destination} TYPE FILE RENAME ${name} FILES [[${source}]])")
    get_target_property(on_demand ${STEM} EXCLUDE_FROM_ALL)
    if(on_demand)
        set(code "if(EXISTS [[$<TARGET_FILE:${STEM}>]])\n${code}\nendif()")
    endif()
    install(CODE "${code}")
endfunction()

function(cuload_install_filled template folder name)
    configure_file("cmake/${template}" "filled/${name}" @ONLY)
    cuload_install("${PROJECT_BINARY_DIR}/filled/${name}"
                   "${CMAKE_INSTALL_LIBDIR}/${folder}" ${name})
endfunction()

set(flags cuda nvrtc nvJitLink nvidia-ml) # NVIDIA's -l, in the order of the libraries
foreach(library IN LISTS _cuload_libraries)
    _cuload_names(${library})
    list(FIND _cuload_libraries ${library} index)
    list(GET flags ${index} FLAG)

    cuload_install(
        "$<TARGET_FILE:${STEM}>" "${CMAKE_INSTALL_LIBDIR}" ${ARCHIVE_PREFIX}${STEM}${ARCHIVE_SUFFIX})
    cuload_install("${PROJECT_SOURCE_DIR}/include/${STEM}.h" "${CMAKE_INSTALL_INCLUDEDIR}" ${STEM}.h)
    cuload_install("${PROJECT_SOURCE_DIR}/${stand_ins}" "${CMAKE_INSTALL_INCLUDEDIR}" ${PACKAGE})
    cuload_install_filled(cuload.pc.in pkgconfig ${PACKAGE}.pc)
    cuload_install_filled(cuload-compat.pc.in pkgconfig ${PACKAGE}-compat.pc)

    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
        add_library(${STEM}_pull OBJECT EXCLUDE_FROM_ALL cmake/pull.c)
        set_target_properties(${STEM}_pull PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
        target_compile_definitions(${STEM}_pull PRIVATE LAST_ERROR=${STEM}_last_error)
        add_dependencies(${STEM} ${STEM}_pull)
        cuload_install(
            "$<TARGET_OBJECTS:${STEM}_pull>" "${CMAKE_INSTALL_LIBDIR}/cuload" ${STEM}-pull.o)
        cuload_install_filled(drop-in.ld.in cuload lib${FLAG}.a)
    endif()
endforeach()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/cuload")
foreach(name cuload-config.cmake cuload-config-version.cmake)
    configure_file("cmake/${name}.in" ${name} @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/${name}" DESTINATION "${package}")
endforeach()
install(FILES cmake/cuload-libraries.cmake DESTINATION "${package}")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    install(FILES cmake/drop-in.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cuload")
endif()
